"""Graded outputs as users see them: blind while they are graded, and by model afterwards."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from jaxsel.formats.batches import Question
from jaxsel.live.ledger import Ledger
from jaxsel.live.store import Store


class Grade(NamedTuple):
    """What became of one model's output on one item. Without a grade, `failure` says why."""

    item_id: str
    model: str
    grade: float | None
    failure: str = ""


def shuffled_by_item(questions: Iterable[Question]) -> list[Question]:
    """One item's outputs together, by their numbers, which hide how the models stand."""

    def place(question: Question) -> tuple[str, int]:
        item_id, _, number = question.item_id.rpartition("#")
        return item_id, int(number)

    return sorted(questions, key=place)


def grades_in(stored: Store, ledger: Ledger) -> Iterator[Grade]:
    models, firsts = stored.settings().models, stored.collection(()).predictions
    for cell, answer in sorted(ledger.answers.items()):
        row, first = divmod(cell, len(models))
        item_id = stored.row(row)[0]
        for model in np.flatnonzero(firsts[row] == first):
            if answer["kind"] == "label":
                yield Grade(item_id, models[model], float(answer["label"]))
            else:
                failure = "disputed" if "labels" in answer else answer.get("reason", "skipped")
                yield Grade(item_id, models[model], None, failure)
