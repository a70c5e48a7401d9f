"""One model beside another: the difference, and the items that make it."""

import numpy as np

from jaxsel.core.status import Comparison
from jaxsel.errors import InputError
from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.history.file import SelectionFile
from jaxsel.live.verdict import sample


def compare(file: SelectionFile, model: str, other: str) -> Comparison:
    if model == other:
        raise InputError(f"name two different models, and not {model!r} twice.")
    while True:
        with file.thinking() as (analysis, before):
            settings = before.settings
            pair = [settings.model_number(model), settings.model_number(other)]
            difference, bounds = analysis.difference(before, *pair)
        with file.open() as (stored, ledger):
            if not ledger.has_pool_of(before):
                continue
            fixed, broken = changed_rows(sample.stored_scorecard(stored, before), pair)
            return Comparison(
                model=model,
                other=other,
                difference=difference,
                low=bounds.least if bounds else None,
                high=bounds.most if bounds else None,
                confidence=settings.confidence,
                scope=settings.scope,
                fixed=[stored.row(row)[0] for row in fixed.tolist()],
                broken=[stored.row(row)[0] for row in broken.tolist()],
            )


def changed_rows(scorecard: Scorecard, pair: list[int]) -> list[np.ndarray]:
    """The items on which the first model did better, and then worse, each from the clearest."""
    leads = scorecard.leads(pair)
    return [np.argsort(-lead, kind="stable")[: (lead > 0).sum()] for lead in (leads, -leads)]
