"""The winner's accuracy, from a uniform sample of its own: the chosen items are the hard ones."""

from collections.abc import Iterator

import numpy as np

from jaxsel.data.pool import MISSING, distinct_rows
from jaxsel.live.ledger import Ledger, ask_event
from jaxsel.live.settings import Settings
from jaxsel.live.status import Accuracy
from jaxsel.live.store import Event

_FAVOURITES_SHARE = 0.8


def sample(settings: Settings, ledger: Ledger, count: int) -> Iterator[Event]:
    """Samples until `count` new items are asked for. One that has a label counts for free."""
    sampled = [item for batch in ledger.samples for item in batch["items"]]
    rest = np.setdiff1d(np.arange(settings.num_items), sampled)
    order = np.random.default_rng([settings.seed, 0, len(sampled)]).permutation(rest)
    is_new = ~np.isin(order, list(ledger.touched))
    size = np.searchsorted(is_new.cumsum(), count) + 1
    asked = order[:size][is_new[:size]].tolist()
    if len(order):
        yield {"kind": "sample", "items": order[:size].tolist(), "asked": asked}
        yield from map(ask_event, asked)


def accuracy(
    predictions: np.ndarray, model: int, settings: Settings, ledger: Ledger
) -> Accuracy | None:
    """Clopper and Pearson's interval, widened to cover any answers that are still missing."""
    batches = list(ledger.samples)
    while batches and batches[-1]["asked"] and not ledger.answers.keys() & batches[-1]["asked"]:
        batches.pop()
    items = [item for batch in batches for item in batch["items"]]
    labels = ledger.label_array()[items]
    answered = int((labels != MISSING).sum())
    if not answered:
        return None
    from scipy.special import betaincinv

    right = int(((predictions[items, model] == labels) & (labels != MISSING)).sum())
    wrong, size = answered - right, len(items)
    tail = (1 - settings.confidence) / 2 * _share_of_error(predictions, model, settings, ledger)
    return Accuracy(
        estimate=right / answered,
        low=float(betaincinv(right, size - right + 1, tail)) if right else 0.0,
        high=1 - float(betaincinv(wrong, size - wrong + 1, tail)) if wrong else 1.0,
        labels=answered,
        unanswered=size - answered,
    )


def _share_of_error(
    predictions: np.ndarray, model: int, settings: Settings, ledger: Ledger
) -> float:
    """The model's share of the interval's error rate.

    The sample's own labels may have made this model the winner, and then they flatter it. So every
    distinct model gets a share that was fixed before the sample, and the intervals of all of them
    hold together. Most of it goes to the model that earlier labels recommended, if there were any.
    """
    originals, original_of = distinct_rows(predictions.T)
    earlier = ledger.before_sampling and ledger.before_sampling["verdict"]
    if len(originals) == 1 or not earlier or not earlier["labels"]:
        return 1 / len(originals)
    if original_of[model] == original_of[settings.models.index(earlier["best"])]:
        return _FAVOURITES_SHARE
    return (1 - _FAVOURITES_SHARE) / (len(originals) - 1)
