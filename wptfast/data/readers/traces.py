"""What every format is read into, and the choice of channels from it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from wptfast.data.recording import Channel
from wptfast.errors import InputError

_LISTED_NAMES = 20


@dataclass(frozen=True, eq=False)
class Trace:
    """One named run of numbers in a file."""

    name: str
    values: Any
    """Has a length, and a slice of it is a 1-D array; a format may read the slice only then."""
    sample_rate: float | None = None
    unit: str | None = None
    short_name: str = ""
    problem: str | None = None
    """Why this cannot be used. It is an error only if the trace is chosen."""
    rate_problem: str | None = None
    """Why the file's time column gives no rate. It is an error only if no rate is given."""


@dataclass(frozen=True)
class Contents:
    """The traces of a file, in the order that a channel index counts them."""

    traces: Sequence[Trace]
    must_choose: bool = False
    """Whether nothing says that the traces are channels of one recording."""
    later: Iterable["Contents"] = ()
    """The following pages of the same traces, for a format that can only be read from start to end."""


def choose(contents: Contents, channel: Channel) -> list[Trace]:
    traces = contents.traces
    if not traces:
        raise InputError("it holds no signal")
    wanted = [channel] if isinstance(channel, str | Integral) else list(channel or ())  # type: ignore[arg-type]
    if not wanted and contents.must_choose and len(traces) > 1:
        raise InputError(f"it holds several candidates for the signal ({_listed(traces)}); choose with --channel")
    chosen = [trace for one in wanted for trace in _find(traces, str(one))] or list(traces)
    for trace in chosen:
        if trace.problem:
            raise InputError(trace.problem)
    if len({(len(trace.values), trace.sample_rate) for trace in chosen}) > 1:
        raise InputError(f"its channels differ in length or rate ({_listed(chosen)}); choose with --channel")
    return chosen


def _find(traces: Sequence[Trace], wanted: str) -> list[Trace]:
    """By exact name, then by index, then by name in any case or by its end (`DE_time` for `X105_DE_time`)."""
    folded = wanted.strip().casefold()
    if columns := [trace for trace in traces if re.fullmatch(rf"{re.escape(wanted)}\[\d+\]", trace.name)]:
        return columns
    found = (
        [trace for trace in traces if trace.name == wanted]
        or (folded.isdecimal() and list(traces[int(folded) : int(folded) + 1]))
        or [trace for trace in traces if folded in (trace.name.casefold(), trace.short_name.casefold())]
        or [trace for trace in traces if re.search(rf"[_./]{re.escape(folded)}$", trace.name.casefold())]
    )
    if not found:
        raise InputError(f"it has no channel {wanted!r}; its channels, from index 0, are {_listed(traces)}")
    if len(found) > 1:
        raise InputError(f"channel {wanted!r} could be any of {_listed(found)}; give the whole name or the index")
    return found


def _listed(traces: Sequence[Trace]) -> str:
    more = f" and {len(traces) - _LISTED_NAMES} more" if len(traces) > _LISTED_NAMES else ""
    return ", ".join(trace.name for trace in traces[:_LISTED_NAMES]) + more
