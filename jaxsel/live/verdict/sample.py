"""The uniform sample that measures the models, since the picked items are the hard ones."""

import math
from collections.abc import Iterator

import numpy as np

from jaxsel.core.answer import Event
from jaxsel.core.metric import Metric
from jaxsel.core.settings import Settings
from jaxsel.data.pool import Pool
from jaxsel.kinds.registry import metric_of
from jaxsel.kinds.scorecard import Scorecard
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.history.store import Store


def sample(settings: Settings, ledger: Ledger, count: int) -> Iterator[Event]:
    """Samples until `count` new items are asked for. One that has a label counts for free."""
    sampled = [item for batch in ledger.samples for item in batch["items"]]
    rest = np.setdiff1d(np.arange(settings.num_items), sampled)
    rng = np.random.default_rng([settings.seed, 0, len(sampled), ledger.withdrawn_samples])
    order = rng.permutation(rest)
    is_new = ~np.isin(order, list(ledger.touched))
    size = np.searchsorted(is_new.cumsum(), count) + 1
    asked = order[:size][is_new[:size]].tolist()
    if len(order):
        yield {"kind": "sample", "items": order[:size].tolist(), "asked": asked}
        yield from map(ask_event, asked)


def sampled_items(ledger: Ledger) -> np.ndarray:
    """The uniform sample, without the latest batches while none of their answers is back."""
    batches = list(ledger.samples)
    while batches and batches[-1]["asked"] and not ledger.answers.keys() & batches[-1]["asked"]:
        batches.pop()
    return np.array([item for batch in batches for item in batch["items"]], int)


def _surplus(ledger: Ledger) -> list[int]:
    """Sampled items that had a label already were picked for being hard, and are in at once.

    While others of their batch are out, only the same share of them may count in an estimate.
    """
    pending, surplus = set(ledger.pending), list[int]()
    for batch in ledger.samples:
        asked = set(batch["asked"])
        earlier = [item for item in batch["items"] if item not in asked]
        share_back = 1 - len(asked & pending) / max(len(asked), 1)
        surplus += earlier[math.ceil(share_back * len(earlier)) :]
    return surplus


def favourite(settings: Settings, ledger: Ledger) -> int | None:
    """The model that labels recommended before the sample began, if there were any."""
    earlier = ledger.before_sampling and ledger.before_sampling["verdict"]
    return settings.models.index(earlier["best"]) if earlier and earlier["labels"] else None


def scorecard(metric: Metric, pool: Pool, ledger: Ledger) -> Scorecard:
    return ledger.kind.scorecard(
        metric,
        pool,
        ledger.label_array(),
        sampled_items(ledger),
        ledger.settings.confidence,
        favourite(ledger.settings, ledger),
        _surplus(ledger),
        ledger.classes,
    )


def stored_scorecard(stored: Store, ledger: Ledger) -> Scorecard:
    """It shows probabilities only under a metric that reads them."""
    collection = stored.collection(ledger.classes)
    metric = metric_of(ledger.settings, collection)
    return scorecard(metric, collection.pool(extras=metric.needs), ledger)
