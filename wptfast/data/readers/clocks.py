"""Telling time and index columns from signals, and taking the sample rate from them."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from wptfast.data.readers.traces import Trace
from wptfast.data.units import SECONDS, standard_unit
from wptfast.errors import InputError

_TIME_NAME = re.compile(
    r"(.*\.)?(t|(elapsed|rel(ative)?|date)?[ _]?time[ _]?(stamps?|vector)?|times|sec(ond)?s?|zeit|temps|tiempo|时间)"
)
_INDEX_NAME = re.compile(
    r"index|idx|#|no\.?|nr\.?|row|sample[ _]?(no\.?|number|index)|unnamed: 0|packet|counter|seq(uence)?"
)
# A rising column under any other name may be an angle or a distance, and gives no rate.
_MAY_BE_TIME = re.compile(r"x?|\d+|.*\[\d+\]|[^(\[]*time[^(\[]*")
# No vibration rises for this long without falling once.
_SHORTEST_RAMP = 8
# Time with no unit is in seconds only if that gives a rate fit for vibration. In milliseconds 51.2 kHz looks like 51.2.
_LOWEST_RATE_WITHOUT_UNIT = 100
_LARGEST_DOUBT = 0.005
# LabVIEW writes the interval of 51.2 kHz as 0.000020, which is 2.4% off.
_STATED_RATE_TOLERANCE = 0.03


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(name.casefold()))


def rates_agree(one: float, other: float) -> bool:
    return math.isclose(one, other, rel_tol=_STATED_RATE_TOLERANCE)


def with_stated_rate(trace: Trace, stated: float | None) -> Trace:
    """`trace` at the rate that its file states, unless the file's own time column contradicts that."""
    if stated is None:
        return trace
    if trace.sample_rate is None or rates_agree(trace.sample_rate, stated):
        return replace(trace, sample_rate=stated)
    problem = f"it states a sample rate of {stated:g} Hz, but its times give {trace.sample_rate:g} Hz"
    return replace(trace, sample_rate=None, rate_problem=problem)


def apply_clocks(
    traces: Sequence[Trace],
    place: Callable[[int], str] = lambda index: f"sample {index + 1}",
    *,
    keep_positions: bool = False,
) -> list[Trace]:
    """Return the signals among `traces`, each with the rate of a time column as long as itself.

    `place` names a position for messages. With `keep_positions` the clocks stay in the list but cannot be chosen.
    """
    clocks = [trace for trace in traces if _is_time(trace) or _INDEX_NAME.fullmatch(_bare_name(trace))]
    ramps = [trace for trace in traces if trace not in clocks and _only_rises(trace)]
    if len(clocks) + len(ramps) < len(traces):
        clocks += ramps
    elif len(clocks) == len(traces) == 1 and not _only_rises(traces[0]):
        clocks = []

    timing = {len(clock.values): _timing(clock, place) for clock in sorted(clocks, key=_precedence)}
    result = []
    for trace in traces:
        if trace not in clocks:
            result.append(replace(trace, **timing.get(len(trace.values), {})))
        elif keep_positions:
            result.append(replace(trace, problem=f"column {trace.name} is a time or index column, not a signal"))
    return result


def _precedence(clock: Trace) -> tuple[bool, ...]:
    """Among clocks of one length, the highest is believed. One that counts in ones is an index."""
    counts = bool((np.diff(clock.values[:2]) == 1).all())
    return _is_frequency(clock), _is_time(clock), clock.unit is not None, not counts


def _is_frequency(trace: Trace) -> bool:
    return standard_unit(trace.unit or "") == "Hz" or _bare_name(trace).startswith("freq")


def _bare_name(trace: Trace) -> str:
    return (trace.short_name or trace.name).casefold()


def _is_time(trace: Trace) -> bool:
    return is_time_name(_bare_name(trace)) or standard_unit(trace.unit or "") in SECONDS


def _only_rises(trace: Trace) -> bool:
    if len(trace.values) < _SHORTEST_RAMP:
        return False
    # The start rules out nearly every signal without reading the rest.
    parts = (np.asarray(trace.values[:stop]) for stop in (1024, None))
    return all((part[1:] >= part[:-1]).all() for part in parts) and bool(trace.values[-1] > trace.values[0])


def _timing(clock: Trace, place: Callable[[int], str]) -> dict[str, Any]:
    """What a clock says of the traces beside it: their rate, why it gives none, or that they cannot be used."""
    if clock.problem:
        return {"problem": clock.problem}
    if _is_frequency(clock):
        return {"problem": f"{clock.name} is a frequency axis, so this is a spectrum and not a time signal"}
    may_be_time = _is_time(clock) or _MAY_BE_TIME.fullmatch(_bare_name(clock))
    seconds = SECONDS.get(standard_unit(clock.unit or "s"))
    if not may_be_time or seconds is None or len(clock.values) < 2:
        return {}
    try:
        return {"sample_rate": _rate(clock, seconds, place)}
    except InputError as error:
        return {"rate_problem": f"{clock.name} {error}"} if _is_time(clock) else {}


def _rate(clock: Trace, seconds: float, place: Callable[[int], str]) -> float:
    times = (np.asarray(clock.values[:], np.float64) - float(clock.values[0])) * seconds
    steps = np.diff(times)
    forward = steps[steps > 0]
    # Rounded times step by two neighbouring amounts (one may be zero), so compare with the larger usual step.
    usual = np.quantile(forward, 0.99, method="lower") if len(forward) else -1.0
    broken = ~((steps >= 0) & (steps <= 1.75 * usual))
    if broken.any():
        raise InputError(f"does not advance evenly at {place(int(broken.argmax()) + 1)}, so samples may be missing")

    rate = len(steps) / times[-1]
    if not clock.unit and rate < _LOWEST_RATE_WITHOUT_UNIT * (1 - 1e-6):
        raise InputError(f"steps by {1 / rate:.6g} in no stated unit (name it as in 'time (ms)')")
    # The column's rounding leaves the rate this uncertain; take the roundest rate that agrees with it.
    doubt = 2 * np.abs(times - np.arange(len(times)) / rate).max() / times[-1] + 1e-9
    if doubt > _LARGEST_DOUBT:
        raise InputError("is too coarse or too uneven to give the sample rate")
    rounded = (float(f"{rate:.{digits}g}") for digits in range(3, 18))
    return next(candidate for candidate in rounded if abs(candidate / rate - 1) <= doubt)
