"""Where the numbers of a text table start, how they are written, and what the lines above them say."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mode

from wptfast.data.units import is_unit, split_unit
from wptfast.errors import InputError

SPACES = r"\s+"
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_MISSING = re.compile(r"[-+]?(nan|inf(inity)?)|#?n/?a|null|#[A-Z/0]+[!?]", re.IGNORECASE)
_GARBLED = re.compile(r"\W?[-+]?\d*[.,]\d+\S?|err|ovf|over(load|flow|range)", re.IGNORECASE)
_WORDS = re.compile(r"(?!.*\d[.,]\d)([^\W\d]|[#%]).*")
_STATED_RATE = re.compile(
    r"\b(?:sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|fs)(?:_hz)?\W*?(k?)(?:hz)?\W*?"
    r"(\d+(?:\.\d+|,\d+(?=\s*khz))?(?:e\+?\d+)?)(?![.,' ]?\d)\W*(k?)(?:hz|s/s|sps|$)",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Heading:
    text: str
    name: str
    unit: str | None = None


@dataclass(frozen=True)
class Layout:
    start: int
    """The index of the first line of numbers."""
    separator: str
    decimal: str
    width: int
    numeric: list[int]
    """The columns that hold numbers."""
    headings: list[Heading] | None
    sample_rate: float | None


def find_layout(lines: Sequence[str]) -> Layout:
    """Work out the layout from the first `lines` of a table."""
    separator = _separator(lines)
    rows = [_cells(line, separator) for line in lines]
    shapes = [tuple(bool(_NUMBER.fullmatch(cell)) for cell in row) for row in rows]
    if not any(map(any, shapes)):
        raise InputError(f"its first {len(lines)} line(s) hold no rows of plain numbers")
    usual = mode(filter(any, reversed(shapes)))

    def is_data(index: int) -> bool:
        # A damaged first row must count as data, to be reported, and a line such as "Sample rate,25600" must not.
        row = rows[index]
        if len(usual) == len(row) == 1 and _GARBLED.fullmatch(row[0]):
            return True
        labelled = bool(row and _WORDS.fullmatch(row[0]) and not _MISSING.fullmatch(row[0]))
        numbers = any(shapes[index]) or any(map(_MISSING.fullmatch, row))
        return (shapes[index] == usual or (numbers and not labelled)) and not _is_default_header(row)

    start = next(filter(is_data, range(len(rows))), len(rows))
    numeric = sorted(
        {column for shape in shapes[start:] for column, number in enumerate(shape[: len(usual)]) if number}
    )
    if not numeric:
        raise InputError("it holds no rows of numbers")
    above = [row for row, shape in zip(rows[:start], shapes, strict=False) if not any(shape) or _is_default_header(row)]
    headings = _headings([row for row in above if any(row)], numeric)
    numbers = [cell for row in rows[start:] for cell in row if _NUMBER.fullmatch(cell)]
    if separator == "," and above and 2 * len(above[-1]) == len(usual) > 2 and "." not in "".join(numbers):
        raise InputError("it seems to use commas both between columns and as decimal marks; save it with semicolons")
    width = max(len(usual), len(headings or ()))
    return Layout(start, separator, _decimal(numbers), width, numeric, headings, _stated_rate(lines[:start]))


def _cells(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]*[)\]])?', line.lstrip("#% "))]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _separator(lines: Sequence[str]) -> str:
    """Judged on the last lines with digits, which are past any preamble. A single column counts as tab-separated."""
    numbered = [line.strip(" ") for line in lines if re.match(r"\W*\d", line)] or list(filter(None, lines))
    sample = numbered[len(numbered) // 2 :]
    for separator in "\t;|":
        if 2 * sum(separator in line for line in sample) > len(sample):
            return separator
    if 2 * sum(bool(_NUMBER.fullmatch(line.strip('"'))) for line in sample) > len(sample):
        # "12,5" is one number or two. The header tells; so does a "-0," or ",05", which whole numbers never have.
        header = [line for line in lines if _WORDS.fullmatch(line.strip('"'))][-1:]
        pairs = any(re.fullmatch(r"[-+]?\d+,\d+", line) for line in sample)
        decimals = any(re.search(r"^-0,|,0\d", line) for line in numbered)
        return "," if pairs and not decimals and all("," in line for line in header) else "\t"

    def share_of_numbers(separator: str) -> float:
        cells = [cell for line in sample for cell in _cells(line, separator)]
        return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / max(1, len(cells))

    return max((",", SPACES), key=share_of_numbers)


def _decimal(numbers: Sequence[str]) -> str:
    commas = [number for number in numbers if "," in number]
    if len(commas) <= sum("." in number for number in numbers):
        return "."
    if len(commas) < len(numbers) and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", number) for number in commas):
        raise InputError(f"the comma in {commas[0]} could mark decimals or thousands; save it with decimal points")
    return ","


def _is_default_header(row: Sequence[str]) -> bool:
    """What pandas writes above unnamed columns: `,0,1` with its index, `0,1,2` without."""
    counted = [str(index) for index in range(len(row))]
    return (len(row) > 2 and row == counted) or (len(row) > 1 and row == ["", *counted[:-1]])


def _headings(rows: Sequence[Sequence[str]], numeric: Sequence[int]) -> list[Heading] | None:
    """The last of `rows` that names every column of numbers, with the units in or below it."""

    def names_all(row: Sequence[str]) -> bool:  # An index column may go unnamed.
        return len(row) > numeric[-1] and all(row[column] for column in numeric if column)

    units: Sequence[str] = ()
    if len(rows) > 1 and names_all(rows[-2]) and any(is_unit(cell) or re.match(r"[(\[]|-$", cell) for cell in rows[-1]):
        rows, units = rows[:-1], [cell.strip("()[]- ") for cell in rows[-1]]
    header = next(filter(names_all, reversed(rows)), None)
    if header is None:
        return None
    return [_heading(text, dict(enumerate(units)).get(column)) for column, text in enumerate(header)]


def _heading(text: str, unit_below: str | None) -> Heading:
    text = text.lstrip("#% ") or text
    name, unit = split_unit(text)
    return Heading(text, name, unit or unit_below or None)


def _stated_rate(preamble: Sequence[str]) -> float | None:
    match = _STATED_RATE.search("\n".join(preamble))
    if match is None:
        return None
    kilo = bool(match[1] or match[3])
    if not kilo and re.fullmatch(r"\d{1,3}\.\d{3}", match[2]):  # "25.600" may be 25600.
        return None
    return float(match[2].replace(",", ".")) * (1000 if kilo else 1)
