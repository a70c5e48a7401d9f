"""Items on which the recommended model and its rival differ."""

from typing import NamedTuple

import numpy as np

from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.history.store import Store

_EXAMPLES = 3  # in each direction
_LONGEST = 600  # letters of an output


class Example(NamedTuple):
    item_id: str
    texts: list[str]  # of each detail column
    truth: str | None  # if items have a true answer
    predictions: list[str]  # of each model


def examples(scorecard: Scorecard, pair: list[int], stored: Store) -> list[list[Example]]:
    """Each model's clearest wins, or nothing if the two never differ."""
    if len(pair) < 2 or not (leads := scorecard.leads(pair)).any():
        return []

    def example(row: int) -> Example:
        truth, results = scorecard.shown(row, pair)
        if outputs := stored.outputs(row):
            texts = (outputs[model] for model in pair)
            shown = (text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…" for text in texts)
            results = [f"{result}: {text}" for result, text in zip(results, shown, strict=True)]
        return Example(*stored.row(row), truth, results)

    def wins(lead: np.ndarray) -> list[Example]:
        rows = scorecard.varied(np.argsort(-lead, kind="stable")[: (lead > 0).sum()])
        return list(map(example, rows[:_EXAMPLES].tolist()))

    return [wins(leads), wins(-leads)]
