"""Reading and writing tables: CSV, TSV, xlsx, Parquet and JSON Lines."""

import contextlib
import csv
import glob
import gzip
import itertools
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from jaxsel.errors import InputError, first_few
from jaxsel.formats.tables import delimited
from jaxsel.formats.tables.table import (
    Row,
    Table,
    as_exact_text,
    fitted,
    require_within_cells,
    split_header,
)
from jaxsel.formats.tables.trainer_folders import names_no_model

TableCheck = Callable[[Mapping[str, str]], Callable[[int], None]]
"""Takes a table's first row by column, and returns a function that may refuse a number of rows."""

OTHER_SPREADSHEETS = {
    ".xls": "an old Excel workbook",
    ".xlsb": "a binary Excel workbook",
    ".xlsm": "an Excel workbook with macros",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
}
_FORMULA = re.compile(r"(?!-\d+(\.\d+)?(e[-+]\d+)?$)[=+\-@\t\r]")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LEAST_BYTES_PER_SHEET_CELL = len("<c><v>1</v></c>")


def is_table(path: Path) -> bool:
    return _suffix(path) in _READERS


def stem(path: Path) -> str:
    """A file's name without its ending, which may be a double one such as .csv.gz."""
    return Path(path.stem).stem if _is_gzipped(path) else path.stem


def model_names(files: Sequence[Path]) -> dict[Path, str]:
    """A file of one model names it. Where files have the same name, their folders do."""
    are_distinct = len(set(map(stem, files))) == len(files)
    names = [
        stem(file) if are_distinct and not names_no_model(file) else file.resolve().parent.name
        for file in files
    ]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(f"two files would give their models the name {repeated[0]!r}. Rename one.")
    return dict(zip(files, names, strict=True))


def read_table(
    path: Path,
    check: TableCheck | None = None,
    keeps_spaces: bool = False,
    keeps_lists: bool = False,
) -> Table:
    """Reads a table. Every cell stays the text that it was: 007 is not 7, and NA is not blank.

    With `keeps_spaces`, a space after a separator is part of the cell in `Table.unstripped`.
    With `keeps_lists`, a cell that is a list stays one that can be parsed, however short it is.
    """
    if kind := OTHER_SPREADSHEETS.get(path.suffix.lower()):
        raise InputError(f"it is {kind}, which jaxsel cannot read. Save it as .xlsx or CSV UTF-8.")
    if not is_table(path):
        raise InputError(
            "a table's name must end in .csv, .tsv, .txt, .jsonl or .ndjson (each perhaps with "
            ".gz), or in .xlsx or .parquet."
        )
    path.open("rb").close()  # An absent file gets the system's plain message.
    reader = _READERS[_suffix(path)]
    if reader is _read_delimited:
        return _read_delimited(path, check, keeps_spaces)
    if reader is _read_json_lines:
        return _read_json_lines(path, check, keeps_lists)
    if reader is _read_parquet:
        return _read_parquet(path, check, keeps_lists)
    return reader(path, check)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not JSON ({error}).") from error


def json_lines(path: Path) -> Iterator[dict[str, Any]]:
    with _opened(path, "rt", encoding="utf-8-sig") as file:
        for number, line in enumerate(file, 1):
            if line.strip():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError) as error:
                    reason = getattr(error, "msg", error)
                    raise InputError(f"line {number} is not JSON ({reason}).") from error
                if not isinstance(record, dict):
                    raise InputError(f"line {number} is not a JSON object.")
                yield record


def first_record(path: Path) -> Mapping[str, Any]:
    """A text table's first row by column, or a JSON file's object. Any other file has none."""
    reader = _READERS.get(_suffix(path))
    if reader is _read_json_lines:
        return next(json_lines(path), {})
    if reader is _read_delimited:
        with _opened_delimited(path, keeps_spaces=False) as rows:
            header, body = split_header(rows)
            return dict(zip(header, next(body, (0, header))[1], strict=False))
    document = read_json(path) if may_be_json(path) else None
    return document if isinstance(document, dict) else {}


def may_be_json(path: Path) -> bool:
    """Some tools save JSON under a name without an ending."""
    if path.suffix or not path.is_file():
        return path.suffix.lower() == ".json"
    with path.open("rb") as file:
        return file.read(1) == b"{"


def delimited_rows(path: Path) -> tuple[list[str], list[Row]]:
    """The header and the rows of a text table whose headings may repeat."""
    with _opened_delimited(path, keeps_spaces=True) as rows:
        header, body = split_header(rows)
        return header, [(row[0], fitted(row, len(header))) for row in body]


def row_counts_in(path: Path, width: int) -> Iterator[int]:
    """A running count of a text table's filled lines, without parsing them."""
    if (reader := _TEXT_READERS.get(_suffix(path).removesuffix(".gz"))) is None:
        return
    is_delimited = reader is _read_delimited
    empty_line = width if is_delimited else len("{}\r")  # or only separators and perhaps a \r
    with _opened(path, "rb") as file:
        yield from delimited.count_lines(file, longer_than=empty_line, quoted=is_delimited)


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _suffix(path: Path) -> str:
    return path.name.removeprefix(stem(path)).lower()


@contextlib.contextmanager
def _opened(path: Path, mode: str, **options: Any) -> Iterator[IO[Any]]:
    opener: Callable[..., IO[Any]] = gzip.open if _is_gzipped(path) else open
    try:
        with opener(path, mode, **options) as file:
            yield file
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text. In a spreadsheet, save as 'CSV UTF-8'.") from error
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"it is not a whole gzip file ({error}).") from error


def _require_size(
    first_row: Mapping[str, str], row_counts: Iterable[int], check: TableCheck | None
) -> None:
    """Stops at the first of the rising `row_counts` that is past a limit."""
    check_rows = check(first_row) if check else None
    for count in itertools.chain([0], row_counts):
        if check_rows:
            check_rows(count)
        require_within_cells(count * len(first_row))


def _checked(
    rows: Iterable[Row], row_counts: Callable[[int], Iterable[int]], check: TableCheck | None
) -> Table:
    """Parses the rows only once their number has passed the checks.

    `row_counts` takes the number of columns, and counts the rows from the file's first on.
    """
    header, body = split_header(rows)
    if first := next(body, None):
        number, cells = first
        first_row = dict(zip(header, itertools.chain(cells, itertools.repeat("")), strict=False))
        _require_size(first_row, (count - number + 1 for count in row_counts(len(header))), check)
        body = itertools.chain([first], body)
    return Table.from_rows(header, body)


@contextlib.contextmanager
def _opened_delimited(path: Path, keeps_spaces: bool) -> Iterator[Iterator[Row]]:
    usual_separator = "," if _suffix(path).startswith(".csv") else "\t"
    with _opened(path, "rt", encoding="utf-8-sig", newline="") as file:
        yield delimited.rows(file, usual_separator, keeps_spaces)


def _read_delimited(path: Path, check: TableCheck | None, keeps_spaces: bool = False) -> Table:
    with _opened_delimited(path, keeps_spaces) as rows:
        return _checked(rows, lambda width: row_counts_in(path, width), check)


def _read_json_lines(path: Path, check: TableCheck | None, keeps_lists: bool = False) -> Table:
    first_row = {name: str(cell) for name, cell in next(json_lines(path), {}).items()}
    _require_size(first_row, row_counts_in(path, len(first_row)), check)
    return Table.from_records(list(json_lines(path)), keeps_lists)


def _read_parquet(path: Path, check: TableCheck | None, keeps_lists: bool = False) -> Table:
    import duckdb

    connection = duckdb.connect(config={"autoinstall_known_extensions": False})

    def query(sql: str) -> Any:
        # With Hive partitioning, a folder named label=cat would overwrite the column label.
        source = "FROM read_parquet(?, hive_partitioning=false)"
        return connection.execute(f"{sql} {source}", [glob.escape(str(path.resolve()))])

    def cell_at(place: int, kind: str) -> str:
        if keeps_lists and kind.endswith("[]"):
            return f"to_json(#{place})"
        return f"nullif(#{place}, 'NaN')" if kind in ("FLOAT", "DOUBLE") else f"#{place}"

    def rows(kinds: Iterable[str]) -> Iterator[Sequence[str]]:
        cells = [cell_at(place, kind) for place, kind in enumerate(kinds, 1)]
        found = query("SELECT " + ", ".join(f"coalesce({cell}::VARCHAR, '')" for cell in cells))
        while some := found.fetchmany(1000):
            yield from some

    try:
        kinds = {column[0]: column[1] for column in query("DESCRIBE").fetchall()}
        (num_rows,) = query("SELECT count(*)").fetchone()  # Both come from the metadata alone.
        _require_size(dict.fromkeys(kinds, ""), [num_rows], check)
        header, body = split_header(enumerate(itertools.chain([list(kinds)], rows(kinds.values()))))
        return Table.from_rows(header, body)
    except (duckdb.Error, UnicodeError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"it is not a whole Parquet file ({reason})") from error


def _read_workbook(path: Path, check: TableCheck | None) -> Table:
    import openpyxl

    with path.open("rb") as file, _intact_workbook():
        most_bytes = max(entry.file_size for entry in zipfile.ZipFile(file).infolist())
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        stated_rows = {sheet.title: sheet.max_row or 0 for sheet in book}
        for sheet in book:
            sheet.reset_dimensions()  # Some programs state them wrongly.
        sheets = [s for s in book if s.sheet_state == "visible" and any(map(any, s.values))]
        if len(sheets) > 1:
            raise InputError(f"it has the sheets {first_few([s.title for s in sheets])}. Keep one.")

        def row_counts(width: int) -> list[int]:
            """The stated number is believed only as far as the file has room for it."""
            room = most_bytes // (width * _LEAST_BYTES_PER_SHEET_CELL)
            return [min(stated_rows[sheets[0].title], room)]

        rows = (list(map(as_exact_text, cells)) for sheet in sheets for cells in sheet.values)
        return _checked(enumerate(rows, 1), row_counts, check)


@contextlib.contextmanager
def _intact_workbook() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl passes on whatever zipfile and its XML parser raise.
        raise InputError(
            "it is not a whole .xlsx workbook: it is cut, damaged, locked by a password or of "
            "another kind. Save it again as .xlsx or CSV UTF-8."
        ) from error


_TEXT_READERS: dict[str, Callable[[Path, TableCheck | None], Table]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".txt": _read_delimited,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
}
_READERS = {
    **_TEXT_READERS,
    **{f"{suffix}.gz": reader for suffix, reader in _TEXT_READERS.items()},
    ".xlsx": _read_workbook,
    ".parquet": _read_parquet,
}


def fit_for_xml(text: str) -> str:
    """Puts a space for each character that would make a workbook or a config unreadable."""
    return _NOT_IN_XML.sub(" ", text)


def defused(text: str) -> str:
    """Marks as text what a spreadsheet would run."""
    return f"'{text}" if _FORMULA.match(text) else text


def write_delimited(path: Path, rows: Iterable[Sequence[str]], for_excel: bool = False) -> None:
    """Writes a CSV file. `for_excel` adds the byte order mark, by which Excel knows UTF-8."""
    with path.open("w", newline="", encoding="utf-8-sig" if for_excel else "utf-8") as file:
        plain = csv.writer(file, lineterminator="\n")
        # Before Python 3.13, only the characters of the line's ending get a cell its quotes.
        quoting = csv.writer(file, lineterminator="\n", quoting=csv.QUOTE_ALL)
        for row in rows:
            (quoting if "\r" in "".join(row) else plain).writerow(map(defused, row))


def write_workbook(
    path: Path,
    rows: Sequence[Sequence[str]],
    classes: Sequence[str],
    links: Mapping[str, str] | None = None,
) -> None:
    """Writes a workbook of text cells, whose column "label" has a drop-down of the classes.

    A cell whose text is among `links` opens that address when it is clicked.
    """
    import openpyxl
    from openpyxl.styles import Alignment, Font
    from openpyxl.worksheet.datavalidation import DataValidation

    def fill(sheet: Any, rows: Iterable[Sequence[str]]) -> None:
        for row, texts in enumerate(rows, 1):
            for column, text in enumerate(texts, 1):
                cell = sheet.cell(row, column, fit_for_xml(text) or None)
                cell.data_type, cell.number_format = "s", "@"
                cell.alignment = Alignment(wrap_text=True, vertical="top")
                if links and text in links:
                    cell.hyperlink = links[text]
                    cell.font = Font(color="0563C1", underline="single")

    book = openpyxl.Workbook()
    sheet, choices = book.active, book.create_sheet("classes")
    sheet.title, sheet.freeze_panes, choices.sheet_state = "items", "A2", "hidden"
    fill(sheet, rows)
    fill(choices, ([name] for name in classes))
    for heading, texts in zip(sheet[1], zip(*rows, strict=True), strict=True):
        heading.font = Font(bold=True)
        width = min(max(14, 2 + max(map(len, texts))), 80)
        sheet.column_dimensions[heading.column_letter].width = width
        if heading.value == "label" and len(rows) > 1 and classes:
            menu = DataValidation("list", f"classes!$A$1:$A${len(classes)}", allow_blank=True)
            menu.add(f"{heading.column_letter}2:{heading.column_letter}{len(rows)}")
            sheet.add_data_validation(menu)
    book.save(path)
