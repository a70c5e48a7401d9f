"""What users see of the stored items: questions, which are blind, and grades by model."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from jaxsel.formats.exchange.batches import Question
from jaxsel.kinds.registry import KINDS
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store


class Grade(NamedTuple):
    """What became of one model's output on one item. Without a grade, `failure` says why."""

    item_id: str
    model: str
    grade: float | None
    failure: str = ""


def questions(stored: Store, tickets: Mapping[int, str]) -> list[Question]:
    """One item's outputs come together, in the order of their codes, which betrays nothing."""
    settings, found = stored.settings(), []
    outputs_shown = KINDS[settings.metric].outputs_shown
    columns = (
        settings.detail_columns + ["output" if settings.has_texts else "model"] * outputs_shown
    )
    for item, ticket in tickets.items():
        item_id, texts = stored.item(item)
        found.append(Question(ticket, item_id, dict(zip(columns, texts, strict=True))))
    if outputs_shown:
        found.sort(key=lambda question: question.item_id.rpartition("#"))
    return found


def grades_in(stored: Store, ledger: Ledger) -> Iterator[Grade]:
    models, firsts = stored.settings().models, stored.collection(()).predictions
    for cell, answer in sorted(ledger.answers.items()):
        row, (first,) = ledger.queries.split(cell)
        item_id = stored.row(row)[0]
        for model in np.flatnonzero(firsts[row] == first):
            if answer.label is not None:
                yield Grade(item_id, models[model], float(answer.label))
            else:
                failure = "disputed" if answer.is_disputed else answer.failure or "skipped"
                yield Grade(item_id, models[model], None, failure)
