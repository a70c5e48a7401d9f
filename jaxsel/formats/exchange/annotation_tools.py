"""The exports of Prodigy and of Mechanical Turk, as the columns that any file of answers has.

Both keep rows that are no labels, and say so only in a column of their own.
"""

from collections.abc import Sequence

import numpy as np

from jaxsel.errors import InputError, first_few
from jaxsel.formats.tables.table import Column, Table, fold

DENIED = "(denied)"
"""The column that is filled where a person says that the row's label is wrong."""
REJECTED = "(rejected)"
"""The column that is filled where the owner has rejected a person's work."""

_PRODIGYS_ANSWERS = {"accept", "reject", "ignore"}


def in_usual_columns(table: Table, label_columns: Sequence[str]) -> Table:
    """`label_columns` are the names that the user gave for the labels, if any."""
    return _from_prodigy(_from_mechanical_turk(table), label_columns)


def _from_prodigy(table: Table, label_columns: Sequence[str]) -> Table:
    """A label is a question, which a person accepts, rejects or ignores. Choices are in accept."""
    answer = table.find("answer")
    label = table.find(*(name for name in label_columns if name != "label"), "accept", "label")
    if not (answer and label) or answer == label:
        return table
    verdicts = table.columns[answer].mapped(fold)
    if not verdicts.counts().keys() & _PRODIGYS_ANSWERS:
        return table
    others = sorted(verdicts.counts().keys() - _PRODIGYS_ANSWERS)
    if not table.find("_task_hash", "_input_hash", "_view_id"):
        if others or table.find("ticket"):
            return table  # The column only describes the items.
        raise InputError(
            f"its column {answer!r} may accept or reject each label, as in Prodigy. If so, keep "
            "Prodigy's column _task_hash. Otherwise rename or delete the column."
        )
    if others:
        raise InputError(f"Prodigy's answer is accept, reject or ignore, not {first_few(others)}.")
    said = verdicts.cells()
    is_denied = (said == "reject") & (fold(label) != "accept")  # of choices, it rejects the task
    labels = Column.of(np.where((said == "accept") | is_denied, table.columns[label].cells(), ""))
    made = {"label": labels, "skip": _marks(said == "ignore"), DENIED: _marks(is_denied)}
    if person := table.find("annotator", "_annotator_id", "_session_id"):
        made["annotator"] = table.columns[person]
    kept = {n: c for n, c in (table.columns | {label: labels}).items() if fold(n) not in made}
    return Table(kept | made, table.row_numbers)


def _from_mechanical_turk(table: Table) -> Table:
    """Work is rejected by its status, or by a reason in Reject before the file is sent back."""
    if not (status := table.find("AssignmentStatus", "assignment_status")):
        return table
    is_rejected = table.columns[status].mapped(fold).cells() == "rejected"
    if reason := table.find("Reject"):
        is_rejected |= table.columns[reason].cells() != ""
    columns = table.columns | {REJECTED: _marks(is_rejected)}
    usual_names = {
        "annotator": ["WorkerId", "worker_id"],
        "label": ["Answer.label", "Answer.category.label"],
    }
    for name in table.columns:  # Input.label would be data that was imported, and no answer.
        if fold(name).startswith("input.") and fold(name) not in ("input.label", "input.skip"):
            usual_names.setdefault(name[len("input.") :], []).append(name)
    for usual, own in usual_names.items():
        if not table.find(usual) and (found := table.find(*own)):
            columns[usual] = table.columns[found]
    return Table(columns, table.row_numbers)


def _marks(rows: np.ndarray) -> Column:
    return Column(["", "x"], rows.astype(np.int32))
