"""Items on which the recommended model and its rival differ."""

from typing import NamedTuple

from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.answers.questions import outputs_on
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.history.store import Store
from jaxsel.live.selection import Selection
from jaxsel.live.verdict.comparison import changed_rows
from jaxsel.live.verdict.sample import stored_scorecard

_EXAMPLES = 3  # in each direction


class Example(NamedTuple):
    item_id: str
    texts: list[str]  # of each detail column
    truth: str | None  # if items have a true answer
    results: list[str]  # a few words on how each model did
    outputs: list[str | None]  # each model's text, if there is one

    @property
    def is_marked(self) -> bool:
        """Whether the outputs can be set against the truth, word by word."""
        return self.truth is not None and None not in self.outputs

    @property
    def predictions(self) -> list[str]:
        """Each model's result and its output, in one text."""
        pairs = zip(self.results, self.outputs, strict=True)
        return [result if text is None else f"{result}: {text}" for result, text in pairs]


def examples(
    scorecard: Scorecard, pair: list[int], stored: Store, ledger: Ledger
) -> list[list[Example]]:
    """Each model's clearest wins, or nothing if the two never differ."""
    if len(pair) < 2 or not any(map(len, wins := changed_rows(scorecard, pair))):
        return []
    chosen = (scorecard.varied(rows)[:_EXAMPLES].tolist() for rows in wins)
    return [[example(scorecard, pair, stored, ledger, row) for row in rows] for rows in chosen]


def example(
    scorecard: Scorecard, pair: list[int], stored: Store, ledger: Ledger, row: int
) -> Example:
    truth, results = scorecard.shown(row, pair)
    return Example(*stored.row(row), truth, results, outputs_on(stored, ledger, row, pair))


def of_pair(selection: Selection, names: list[str]) -> list[list[Example]]:
    with selection._file.open() as (stored, ledger):
        if not set(names) <= set(ledger.settings.models):  # one was dropped meanwhile
            return []
        pair = list(map(ledger.settings.model_number, names))
        return examples(stored_scorecard(stored, ledger), pair, stored, ledger)
