from collections.abc import Callable

from torch import Tensor

HAS_CUDA: bool
MAX_TAPS: int

_Sizes = tuple[int, int, int, int, int, bool]
_NewScratch = Callable[[int, int], Tensor]

def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str, /) -> None: ...
def use_thread_pool(address: int, /) -> None: ...
def wpt_forward(
    sizes: _Sizes,
    freq_order: bool,
    repeat_last: bool,
    place: tuple[int, int],
    new_scratch: _NewScratch,
    /,
    *addresses: int,
) -> None: ...
def wpt_backward(
    sizes: _Sizes,
    freq_order: bool,
    repeat_last: bool,
    place: tuple[int, int],
    new_scratch: _NewScratch,
    /,
    *addresses: int,
) -> None: ...
