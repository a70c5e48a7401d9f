"""What users see of the stored items: questions, which are blind, and grades by model."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jaxsel.core.answer import Answer
from jaxsel.formats.exchange.batches import Question
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.history.votes import Case


class _Graded(NamedTuple):
    item_id: str
    model: str
    grade: float | None
    failure: str = ""


class Grade(_Graded):
    """What became of one model's output on one item. Without a grade, `failure` says why.

    It unpacks into those four. The text of the `output` and the `cost` of a race's call are
    attributes alone, and None if they are unknown.
    """

    output: str | None = None
    cost: float | None = None


def questions(stored: Store, ledger: Ledger, tickets: Mapping[int, str]) -> list[Question]:
    """One item's outputs come together, in the order of their codes, which betrays nothing."""
    settings, words, found = ledger.settings, ledger.kind.words, []
    kept = {item: _call(ledger, item).output for item in tickets}
    shows_kept = len(words.shown) == 1 and not settings.has_texts and None not in kept.values()
    headings = words.shown if settings.has_texts or shows_kept else words.sides
    columns = [*settings.detail_columns, *headings]
    for item, ticket in tickets.items():
        item_id, texts = stored.item(item)
        if shows_kept:  # what a race's function returned, in the place of the model's name
            texts = [*texts[:-1], kept[item] or ""]
        found.append(Question(ticket, item_id, dict(zip(columns, texts, strict=True))))
    if words.shown:
        found.sort(key=lambda question: question.item_id.rpartition("#"))
    return found


def grades_in(stored: Store, ledger: Ledger) -> Iterator[Grade]:
    settings, firsts = stored.settings(), stored.collection(()).predictions
    for cell, answer in sorted(ledger.answers.items()):
        row, (first,) = ledger.queries.split(cell)
        item_id, grade = settings.reading.item_of(stored.row(row)[0]), answer.label
        failure = "disputed" if answer.is_disputed else answer.failure or "skipped"
        call, (output,) = _call(ledger, cell), outputs_on(stored, ledger, row, [first])
        for model in np.flatnonzero(firsts[row] == first):
            name = settings.models[model]
            found = Grade(item_id, name, None, failure)
            found = found if grade is None else Grade(item_id, name, float(grade))
            found.output, found.cost = output, call.cost
            yield found


def outputs_on(stored: Store, ledger: Ledger, row: int, models: list[int]) -> list[str | None]:
    """These models' texts on an item: from the pool, or as a race's function returned them."""
    if texts := stored.outputs(row):
        return [texts[model] for model in models]
    if ledger.kind.outputs_shown != 1:
        return [None] * len(models)
    return [_call(ledger, ledger.queries.number(row, [model])).output for model in models]


def _call(ledger: Ledger, cell: int) -> Answer:
    return ledger.cases.get(cell, Case()).owners or Answer()
