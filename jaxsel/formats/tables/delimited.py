"""Text files whose cells are separated by commas, semicolons, tabs or bars."""

import importlib.util
import io
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, Any

import numpy as np

from jaxsel.errors import InputError
from jaxsel.formats.tables.table import Row, is_filled, is_header

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_SAMPLED_CHARACTERS = 2**16
_SAMPLED_ROWS = 200
_BLOCK_BYTES = 2**20


def _own_parser() -> Any:
    """A copy of the csv module's core, since a cell's size limit is one for all users of a copy."""
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    parser = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(parser)
    parser.field_size_limit(2**30)
    return parser


_csv = _own_parser()


def rows(file: IO[str], usual_separator: str, keeps_spaces: bool = False) -> Iterator[Row]:
    """The rows of an open file. `usual_separator` is the one that the file's name suggests."""
    sample = file.readlines(_SAMPLED_CHARACTERS) + list(itertools.islice(file, 2))
    separator = _separator("".join(sample), usual_separator)
    lines = itertools.chain(sample, file)
    # A header typed as "id, model" shows that such spaces are only layout.
    header = next((line for line in sample if is_header(line.split(separator))), "")
    skips = not keeps_spaces or f"{separator} " in header
    number = 0
    try:
        reader = _csv.reader(lines, delimiter=separator, skipinitialspace=skips, strict=True)
        for number, cells in enumerate(reader, 1):
            yield number, cells
    except _csv.Error as error:
        raise InputError(f"row {number + 1} has a stray quotation mark ({error}).") from error


def count_lines(file: IO[bytes], longer_than: int, quoted: bool) -> Iterator[int]:
    """A running count of the lines that are longer than so many bytes, without parsing them.

    If `quoted`, a line break between quotation marks ends no line.
    """
    count = quotes_before = 0
    last_end = -1
    while block := file.read(_BLOCK_BYTES):
        data = np.frombuffer(block, np.uint8)
        ends = np.flatnonzero(data == ord("\n"))
        if quoted:
            quotes = np.flatnonzero(data == ord('"'))
            ends = ends[(quotes_before + np.searchsorted(quotes, ends)) % 2 == 0]
            quotes_before += len(quotes)
        lengths = np.diff(ends, prepend=last_end) - 1
        count += int((lengths > longer_than).sum())
        last_end = (ends[-1] if len(ends) else last_end) - len(block)
        yield count


def _separator(sample: str, usual: str) -> str:
    """The separator that gives the largest share of the rows the same number of cells."""
    splits = {separator: _split(sample, separator) for separator in _SEPARATORS}
    best = max(splits, key=lambda separator: (_evenness(splits[separator]), separator == usual))
    titles = [row[0] for row in itertools.takewhile(lambda row: len(row) == 1, splits[best])]
    body = splits[best][len(titles) :]
    if not body:
        return usual
    if not titles or is_header(body[0]):
        return best

    # The first line is a title, a header with another separator, or the header of one column.
    for title, other in itertools.product(titles, _SEPARATORS):
        cells = title.split(other)
        if len(cells) > 1 and (is_header(cells) or len(cells) == len(body[0])):
            raise InputError(
                f"its header and its rows have different separators: {_SEPARATORS[other]} in "
                f"{title.strip()[:60]!r}, and {_SEPARATORS[best]} below. Use one throughout."
            )
    is_table = not is_header(titles[:1]) and len(body) > len(titles) and _evenness(body) > 0.9
    return best if is_table else usual


def _split(sample: str, separator: str) -> list[list[str]]:
    reader = _csv.reader(
        io.StringIO(sample, newline=""), delimiter=separator, skipinitialspace=True
    )
    return list(itertools.islice(filter(is_filled, reader), _SAMPLED_ROWS))


def _evenness(split: Sequence[Sequence[str]]) -> float:
    widths = Counter(len(row) for row in split if len(row) > 1)
    return max(widths.values()) / len(split) if widths else 0.0
