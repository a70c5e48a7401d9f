"""The labels or grades collected so far, as a table."""

from collections.abc import Sequence
from pathlib import Path

from jaxsel.files import staged
from jaxsel.formats.tables.files import write_delimited, write_workbook
from jaxsel.live.answers.questions import Grade
from jaxsel.live.history.votes import spelt
from jaxsel.live.selection import Selection


def write_labels(selection: Selection, path: Path) -> int:
    """Writes a .csv or an .xlsx file, and returns its number of rows."""
    rows: list[Sequence[str]]
    if selection.scale:
        rows = [Grade._fields]
        for item_id, model, grade, failure in selection.grades():
            rows.append((item_id, model, "" if grade is None else spelt(grade), failure))
    else:
        rows = [("item_id", "label"), *selection.labels().items()]
    write_rows(path, rows, selection.classes)
    return len(rows) - 1


def write_rows(path: Path, rows: Sequence[Sequence[str]], classes: Sequence[str] = ()) -> None:
    with staged(path.parent) as scratch:
        if path.suffix.lower() == ".csv":
            write_delimited(scratch / path.name, rows)
        else:
            write_workbook(scratch / path.name, rows, classes)


def caveat(selection: Selection) -> str:
    if selection.scale:
        return (
            "The models were graded on different items, so plain means of these rows can mislead."
        )
    return "These items were picked for being hard, so they are no test set for measuring a model."
