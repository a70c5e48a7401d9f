"""Items on which the recommended model and its rival differ."""

import math
from typing import NamedTuple

from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.history.store import Store
from jaxsel.live.verdict.comparison import changed_rows

_EXAMPLES = 3  # in each direction
_LONGEST = 600  # letters of an output


class Example(NamedTuple):
    item_id: str
    texts: list[str]  # of each detail column
    truth: str | None  # if items have a true answer
    predictions: list[str]  # of each model


def examples(scorecard: Scorecard, pair: list[int], stored: Store) -> list[list[Example]]:
    """Each model's clearest wins, or nothing if the two never differ."""
    if len(pair) < 2 or not any(map(len, wins := changed_rows(scorecard, pair))):
        return []
    chosen = (scorecard.varied(rows)[:_EXAMPLES].tolist() for rows in wins)
    return [[example(scorecard, pair, stored, row, _LONGEST) for row in rows] for rows in chosen]


def example(
    scorecard: Scorecard, pair: list[int], stored: Store, row: int, longest: float = math.inf
) -> Example:
    truth, results = scorecard.shown(row, pair)
    if outputs := stored.outputs(row):
        texts = (outputs[model] for model in pair)
        shown = (text if len(text) <= longest else f"{text[: int(longest)]}…" for text in texts)
        results = [f"{result}: {text}" for result, text in zip(results, shown, strict=True)]
    return Example(*stored.row(row), truth, results)
