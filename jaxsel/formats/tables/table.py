"""A table of text, from the rows of any file that a person may have saved or typed."""

import collections
import dataclasses
import functools
import itertools
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxsel.errors import InputError, first_few, unknown_name

MAX_CELLS = 110_000_000
MAX_COLUMNS = 2**15 - 1
INDEX = "(unnamed)"
"""The name for a first column without one, as pandas writes its index."""

_HEADER_WORDS = {"id", "item_id", "ticket", "label", "model"}
_OTHER_HEADER_WORDS = {"text", "sentence", "question", "prediction", "pred"}
_HEADER_WITHIN_ROWS, _HEADER_WITHIN_CELLS = 50, 10_000
_ROWS_AT_ONCE = 1000

Row = tuple[int, Sequence[str]]
"""A row's number in its file, and its cells."""


class Column(NamedTuple):
    """A column that keeps each distinct text once, so that it takes little memory."""

    values: list[str]
    codes: np.ndarray  # [rows] indices into the values

    @classmethod
    def of(cls, cells: Iterable[str]) -> Self:
        numbers = _numbering()
        codes = np.fromiter(map(numbers.__getitem__, cells), np.int32)
        return cls(list(numbers), codes)

    def cells(self) -> np.ndarray:
        return np.array(self.values, object)[self.codes]

    def counts(self) -> dict[str, int]:
        """How often each text occurs, blanks aside."""
        counts = np.bincount(self.codes, minlength=len(self.values)).tolist()
        return {value: n for value, n in zip(self.values, counts, strict=True) if value and n}

    def mapped(self, function: Callable[[str], str]) -> "Column":
        merged = Column.of(map(function, self.values))
        return Column(merged.values, merged.codes[self.codes])

    def spelt_alike(self) -> "Column":
        """Texts that differ in case take the first spelling. 3.0, as pandas may write 3, is 3."""
        spellings: dict[str, str] = {}

        def spelt(text: str) -> str:
            text = text.removesuffix(".0") if text.removesuffix(".0").isdecimal() else text
            return spellings.setdefault(caseless(text), text)

        return self.mapped(spelt)

    def is_mostly_distinct(self) -> bool:
        """Whether nearly every row has a text of its own, as ids and sentences have."""
        return len(self.counts()) > 0.9 * len(self.codes)

    def counts_rows(self, start: int = 0) -> bool:
        """Whether it only numbers the rows, as they stand."""
        return all(self.values[code] == str(row) for row, code in enumerate(self.codes, start))

    def take(self, rows: np.ndarray) -> "Column":
        return Column(self.values, self.codes[rows])

    def compact(self) -> "Column":
        """Without the texts that only other rows had."""
        used, codes = np.unique(self.codes, return_inverse=True)
        return Column([self.values[code] for code in used.tolist()], codes.astype(np.int32))


class Scores(NamedTuple):
    """The columns of one model's numbers, with the row numbers of their own file."""

    table: "Table"
    classes: tuple[str, ...]  # One for each column, or none for a single number.
    has_predictions: bool  # Whether the model has a column of predicted classes too.


@dataclasses.dataclass(frozen=True)
class Table:
    columns: dict[str, Column]
    row_numbers: np.ndarray
    scores: Mapping[str, Scores] = dataclasses.field(default_factory=dict)  # by the model's column
    # The columns that had spaces around a cell, as they were. An output must be kept exactly.
    unstripped: Mapping[str, Column] = dataclasses.field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that any has, in whatever letter case."""
        return next(filter(None, (find_name(name, self.columns) for name in names)), None)

    def require(self, name: str) -> str:
        if found := self.find(name):
            return found
        raise unknown_name("column", name, self.columns)

    def only(self, names: Iterable[str]) -> "Table":
        return Table({name: self.columns[name] for name in names}, self.row_numbers)

    def take(self, rows: np.ndarray) -> "Table":
        columns = {name: column.take(rows).compact() for name, column in self.columns.items()}
        return Table(columns, self.row_numbers[rows])

    @classmethod
    def from_rows(cls, header: Sequence[str], rows: Iterator[Row]) -> Self:
        """Passes over empty columns, and spaces around a cell."""
        numbers, columns = _encode(rows, len(header))
        named: dict[str, Column] = {}
        for name, typed in zip(header, columns, strict=True):
            column = typed if name else typed.mapped(str.strip)
            if name in named:
                raise InputError(f"two columns are named {name!r}.")
            if name or (column.counts() and not named):
                named[name or INDEX] = column
            elif column.counts():
                raise _stray_cell(numbers[column.cells() != ""][0])
        return cls._stripped(named, numbers)

    @classmethod
    def _stripped(cls, columns: dict[str, Column], row_numbers: np.ndarray) -> Self:
        padded = {n: c for n, c in columns.items() if any(v != v.strip() for v in c.values)}
        stripped = {name: column.mapped(str.strip) for name, column in padded.items()}
        return cls(columns | stripped, row_numbers, unstripped=padded)

    @classmethod
    def from_columns(cls, columns: Mapping[Any, Iterable[Any]]) -> Self:
        texts = {
            whole_text(str(name)): Column.of(map(as_exact_text, cells))
            for name, cells in columns.items()
        }
        num_rows = max((len(column.codes) for column in texts.values()), default=0)
        return cls._stripped(texts, 1 + np.arange(num_rows))

    @classmethod
    def from_frame(cls, frame: Any) -> Self:
        """Reads a data frame. The index of pandas becomes a column, since it may hold the ids."""
        if len(set(frame.columns)) < len(frame.columns):
            raise InputError("two columns of the data frame have the same name.")
        if not hasattr(frame, "isna"):
            return cls.from_columns({name: frame[name] for name in frame.columns})
        cells = frame.astype(object).where(frame.notna(), None)
        return cls.from_columns({frame.index.name or INDEX: frame.index} | dict(cells.items()))

    @classmethod
    def from_records(cls, records: Sequence[Mapping[str, Any]], keeps_lists: bool = False) -> Self:
        names = dict.fromkeys(name for record in records for name in record)

        def unwrapped(cell: Any) -> Any:
            """Labelling tools write a single class as ["cat"], and none as []."""
            is_short = isinstance(cell, list) and len(cell) < 2 and not keeps_lists
            return next(iter(cell), None) if is_short else cell

        return cls.from_columns({n: [unwrapped(r.get(n)) for r in records] for n in names})


def split_header(rows: Iterable[Row]) -> tuple[list[str], Iterator[Row]]:
    """The header, and the rows below it. Passes over empty rows and a title above the header."""
    filled = (row for row in rows if is_filled(row[1]))
    top: list[Row] = []
    for number, cells in itertools.islice(filled, _HEADER_WITHIN_ROWS):
        if len(cells) > MAX_COLUMNS:
            raise InputError(f"it has over {MAX_COLUMNS:,} columns, the limit. Is it transposed?")
        top.append((number, cells))
        if len(top) > 3 and len(top) * len(cells) > _HEADER_WITHIN_CELLS:
            break
    if not top:
        raise InputError("it is empty.")
    start = _header_among([cells for _, cells in top])
    return [cell.strip() for cell in top[start][1]], itertools.chain(top[start + 1 :], filled)


def is_filled(cells: Sequence[str]) -> bool:
    """Whether a row holds anything. The fence around a table copied from Markdown does not."""
    is_fence = len(cells) == 1 and re.fullmatch(r"```\w*", cells[0])
    return not is_fence and any(map(str.strip, cells))


def is_header(cells: Sequence[str]) -> bool:
    """Whether one of these cells is a usual name for a column."""
    return not (_HEADER_WORDS | _OTHER_HEADER_WORDS).isdisjoint(map(fold, cells[:MAX_COLUMNS]))


def require_within_cells(num_cells: int) -> None:
    if num_cells > MAX_CELLS:
        raise InputError(f"it has more than {MAX_CELLS:,} cells, which is the limit.")


@functools.lru_cache(maxsize=MAX_COLUMNS)
def fold(name: str) -> str:
    """Normalises a column's name, so that "Item ID" becomes item_id."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def find_name(typed: str, names: Collection[str]) -> str | None:
    """The name that a user means, in whatever letter case they typed it."""
    if typed in names:
        return typed
    folded = fold(typed)
    alike = [name for name in dict.fromkeys(names) if fold(name) == folded]
    if len(alike) > 1:
        raise InputError(f"the columns {first_few(alike)} could each be {typed!r}.")
    return alike[0] if alike else None


def caseless(text: str) -> str:
    """Equal for texts that differ only in letter case, or in how their accents are stored."""
    return unicodedata.normalize("NFC", text.casefold())


def renamed(classes: Sequence[str], renames: Mapping[str, str]) -> list[str]:
    """A model's classes under its class map. A name that it lacks may fit in another case."""
    loose = {caseless(old): new for old, new in renames.items() if old not in classes}
    return [renames.get(name, loose.get(caseless(name), name)) for name in classes]


def as_text(value: Any) -> str:
    return as_exact_text(value).strip()


def as_exact_text(value: Any) -> str:
    """The text of a cell that has a type of its own. None, NaN and pandas' NA are blank."""
    if value is None or type(value).__name__ == "NAType":
        return ""
    is_nan = not isinstance(value, np.ndarray) and value != value
    return "" if is_nan else whole_text(str(value))


def whole_text(text: str) -> str:
    """Refuses half of a surrogate pair, which JSON can hold but no file or terminal can."""
    if not text.isascii() and (half := re.search("[\ud800-\udfff]", text)):
        raise InputError(
            f"the text {text[: half.end()][-40:]!r} holds half of a character, as when an emoji "
            "is cut in two. Remove that half."
        )
    return text


def _numbering() -> dict[str, int]:
    return collections.defaultdict(itertools.count().__next__)


def _header_among(rows: Sequence[Sequence[str]]) -> int:
    """The first row that fills most columns. If it has gaps, a row with usual names goes first."""
    filled = [{place for place, cell in enumerate(cells) if cell.strip()} for cells in rows]
    used = set().union(*filled)
    wide = [
        number
        for number, places in enumerate(filled)
        if 2 * len(places) > len(used) or places == used - {0}
    ] or [0]
    telling = (number for number in wide[:3] if _HEADER_WORDS & set(map(fold, rows[number])))
    return wide[0] if filled[wide[0]] >= used - {0} else next(telling, wide[0])


def _encode(rows: Iterator[Row], width: int) -> tuple[np.ndarray, list[Column]]:
    numbers: list[int] = []
    seen = [(_numbering(), [np.zeros(0, np.int32)]) for _ in range(width)]
    while chunk := list(itertools.islice(rows, _ROWS_AT_ONCE)):
        numbers += [number for number, _ in chunk]
        require_within_cells(len(numbers) * width)
        even = (row[1] if len(row[1]) == width else fitted(row, width) for row in chunk)
        for (numbering, codes), cells in zip(seen, zip(*even, strict=True), strict=True):
            codes.append(np.fromiter(map(numbering.__getitem__, cells), np.int32, len(chunk)))
    columns = []
    while seen:  # Popping frees each column's chunks as soon as they are joined.
        numbering, codes = seen.pop(0)
        columns.append(Column(list(numbering), np.concatenate(codes)))
    return np.array(numbers, int), columns


def fitted(row: Row, width: int) -> list[str]:
    number, cells = row
    if any(map(str.strip, cells[width:])):
        raise _stray_cell(number)
    return [*cells[:width], *[""] * (width - len(cells))]


def _stray_cell(number: int) -> InputError:
    return InputError(
        f"row {number} has a cell in a column without a name. Name the column in the header, or "
        "put a text that holds the separator in quotes."
    )
