"""Tables of the labels or grades so far, and of the items on which two models differ."""

import datetime
from collections.abc import Sequence
from pathlib import Path

from jaxsel.core.answer import spelt
from jaxsel.core.status import Comparison
from jaxsel.files import staged
from jaxsel.formats.tables.files import write_delimited, write_workbook
from jaxsel.live.answers.questions import Grade
from jaxsel.live.selection import Selection
from jaxsel.live.verdict.comparison import changed_rows
from jaxsel.live.verdict.sample import stored_scorecard
from jaxsel.report.selection.examples import example
from jaxsel.report.selection.terms import count


def write_labels(selection: Selection, path: Path) -> str:
    """Writes a .csv or an .xlsx file, and says how much it holds."""
    rows: list[Sequence[str]]
    if selection.scale:
        rows, noun = _grade_rows(selection.grades()), "row"
    elif selection._words.sides:
        rows, noun = _vote_rows(selection), "row"
    else:
        rows, noun = [("item_id", "label"), *selection.labels().items()], selection._words.answer
    write_rows(path, rows, selection.classes)
    return count(len(rows) - 1, noun)


def write_answers(selection: Selection, path: Path) -> str:
    """Writes what each person said, from the earliest on. A skip has no label."""
    with selection._file.open() as (stored, ledger):
        said = [
            (answer.time, query, label, name, name in case.aside)
            for query, case in ledger.cases.items()
            for name, answer in {"": case.owners, **case.votes, **case.aside}.items()
            if answer
            for label in answer.labels or [""]
        ]
        header = ["item_id", "label", "by", "time", *ledger.kind.words.sides]
        rows = [[*header, "set_aside"]]
        for time, query, label, name, is_aside in sorted(said):
            when = datetime.datetime.fromtimestamp(time, datetime.UTC).isoformat(timespec="seconds")
            about = [stored.item(query)[0], label, name, when, *stored.names(query)[1:]]
            rows.append([*about, "yes" if is_aside else ""])
        write_rows(path, rows if ledger.set_aside else [row[:-1] for row in rows])
    return count(len(said), "answer")


def _vote_rows(selection: Selection) -> list[Sequence[str]]:
    """As an arena logs them, so that another selection can start from them."""
    with selection._file.open() as (stored, ledger):
        words, item_of = ledger.kind.words, ledger.settings.reading.item_of
        rows: list[Sequence[str]] = [
            ("item_id", *words.sides, words.column, "failure", "output", "cost")
        ]
        for query, answer in sorted(ledger.answers.items()):
            row_id, *models = stored.names(query)
            failure = "disputed" if answer.is_disputed else answer.failure or "skipped"
            results = answer.label, None if answer.label else failure, answer.output, answer.cost
            rows.append((item_of(row_id), *models, *map(_cell, results)))
        for row in ledger.tallies.rows:
            rows += [("", row.left, row.right, row.vote, "", "", "")] * row.times
    return rows


def _grade_rows(grades: Sequence[Grade]) -> list[Sequence[str]]:
    known = [key for key in ("output", "cost") if any(getattr(g, key) is not None for g in grades)]
    columns = [*Grade._fields, *known]
    return [columns, *([_cell(getattr(grade, key)) for key in columns] for grade in grades)]


def _cell(value: str | float | None) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else spelt(value)


def write_changes(selection: Selection, found: Comparison, path: Path) -> str:
    """Writes the items that one model fixed and broke, and says how many they are."""
    with selection._file.open() as (stored, ledger):
        settings, names = ledger.settings, [found.model, found.other]
        pair, scorecard = [*map(settings.model_number, names)], stored_scorecard(stored, ledger)
        fixed, broken = changed_rows(scorecard, pair)
        rows = [["item_id", "change", "truth", *names, *settings.detail_columns]]
        for change, numbers in {"broken": broken, "fixed": fixed}.items():
            for number in numbers.tolist():
                case = example(scorecard, pair, stored, ledger, number)
                rows.append(
                    [case.item_id, change, case.truth or "", *case.predictions, *case.texts]
                )
    write_rows(path, rows)
    return count(len(rows) - 1, "item")


def write_rows(path: Path, rows: Sequence[Sequence[str]], classes: Sequence[str] = ()) -> None:
    with staged(path.parent) as scratch:
        if path.suffix.lower() == ".csv":
            write_delimited(scratch / path.name, rows)
        else:
            write_workbook(scratch / path.name, rows, classes)
