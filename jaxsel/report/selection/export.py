"""The labels or grades collected so far, as a table."""

from collections.abc import Sequence
from pathlib import Path

from jaxsel.core.answer import spelt
from jaxsel.files import staged
from jaxsel.formats.tables.files import write_delimited, write_workbook
from jaxsel.live.answers.questions import Grade
from jaxsel.live.selection import Selection
from jaxsel.report.selection.wording import count


def write_labels(selection: Selection, path: Path) -> str:
    """Writes a .csv or an .xlsx file, and says how much it holds."""
    rows: list[Sequence[str]]
    if selection.scale:
        rows, noun = [Grade._fields], "row"
        for item_id, model, grade, failure in selection.grades():
            rows.append((item_id, model, "" if grade is None else spelt(grade), failure))
    else:
        rows, noun = [("item_id", "label"), *selection.labels().items()], "label"
    write_rows(path, rows, selection.classes)
    return count(len(rows) - 1, noun)


def write_rows(path: Path, rows: Sequence[Sequence[str]], classes: Sequence[str] = ()) -> None:
    with staged(path.parent) as scratch:
        if path.suffix.lower() == ".csv":
            write_delimited(scratch / path.name, rows)
        else:
            write_workbook(scratch / path.name, rows, classes)
