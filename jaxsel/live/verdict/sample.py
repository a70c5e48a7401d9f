"""The samples that measure the models, since the picked items are the hard ones."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from jaxsel.core.answer import Event
from jaxsel.core.metric import Metric
from jaxsel.core.partition import Partition
from jaxsel.core.settings import Settings
from jaxsel.data.pool import Pool
from jaxsel.kinds.registry import metric_of
from jaxsel.kinds.scorecard import Scorecard, WeightedSample
from jaxsel.live.history.ledger import Ledger, ask_event
from jaxsel.live.history.store import Store


def sample(settings: Settings, ledger: Ledger, count: int) -> Iterator[Event]:
    """Samples until `count` new items are asked for. One that has a label counts for free."""
    sampled = [item for batch in ledger.samples for item in batch["items"]]
    rest = np.setdiff1d(np.arange(settings.num_items), sampled)
    rng = np.random.default_rng([settings.seed, 0, len(sampled), ledger.withdrawn_samples])
    items, asked = _until_new(rng.permutation(rest), ledger, count)
    if items:
        yield {"kind": "sample", "items": items, "asked": asked}
        yield from map(ask_event, asked)


def weighted(scorecard: Scorecard, ledger: Ledger, model: int, count: int) -> Iterator[Event]:
    """The same with unequal chances, to measure this model, or the one of earlier batches.

    Each item has a lot, which is divided by its weight. The sample holds those below a threshold,
    and a further batch raises that. Items that had a label at the start count as they are.
    """
    settings = ledger.settings
    start: Event = {"model": model, "known": sorted(ledger.labels)}
    first = ledger.measurement[0] if ledger.measurement else start
    weights = scorecard.weights(first["model"])
    lots = _lots(ledger) / weights
    taken = first["known"] + [item for batch in ledger.measurement for item in batch["items"]]
    rest = np.setdiff1d(np.arange(settings.num_items), taken)
    order = rest[np.argsort(lots[rest], kind="stable")]
    items, asked = _until_new(order, ledger, count)
    if items:
        threshold = lots[order[len(items)]] if len(items) < len(order) else 1 / weights.min()
        event = {"items": items, "asked": asked, "weights": weights[items].tolist()}
        event |= {} if ledger.measurement else start
        yield {"kind": "measure", "threshold": float(threshold), **event}
        yield from map(ask_event, asked)


def shortened(ledger: Ledger, cancelled: Collection[int]) -> Iterator[Event]:
    """Ends the weighted sample before the first of these items, if all are in its latest batch."""
    if ledger.measurement and cancelled:
        items, weights = (ledger.measurement[-1][key] for key in ("items", "weights"))
        if set(cancelled) <= set(items):
            size = min(map(items.index, cancelled))
            threshold = float(_lots(ledger)[items[size]] / weights[size])
            yield {"kind": "shorten", "size": size, "threshold": threshold}


def _lots(ledger: Ledger) -> np.ndarray:
    rng = np.random.default_rng([ledger.settings.seed, 1, 0, ledger.withdrawn_samples])
    return rng.random(ledger.settings.num_items)


def _until_new(order: np.ndarray, ledger: Ledger, count: int) -> tuple[list[int], list[int]]:
    """The first of these items, and the `count` among them that were never asked for."""
    is_new = ~np.isin(order, list(ledger.touched))
    size = np.searchsorted(is_new.cumsum(), count) + 1
    return order[:size].tolist(), order[:size][is_new[:size]].tolist()


def _begun(batches: list[Event], ledger: Ledger) -> list[Event]:
    """Without the latest, while none of their answers is back."""
    batches = list(batches)
    while batches and batches[-1]["asked"] and not ledger.answers.keys() & batches[-1]["asked"]:
        batches.pop()
    return batches


def sampled_items(ledger: Ledger) -> np.ndarray:
    """The uniform sample."""
    return np.array(
        [item for batch in _begun(ledger.samples, ledger) for item in batch["items"]], int
    )


def _weighted_sample(ledger: Ledger) -> WeightedSample | None:
    if not (batches := _begun(ledger.measurement, ledger)):
        return None
    items, weights = (
        np.concatenate([batch[key] for batch in batches]) for key in ("items", "weights")
    )
    known, chances = batches[0]["known"], (weights * batches[-1]["threshold"]).clip(max=1)
    return WeightedSample(
        batches[0]["model"], np.r_[known, items].astype(int), np.r_[np.ones(len(known)), chances]
    )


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


def scorecard(metric: Metric, pool: Pool, ledger: Ledger, groups: Partition | None) -> Scorecard:
    """Once every item has a label, the pool itself is a uniform sample of the population."""
    settings = ledger.settings
    is_own_sample = settings.scope == "population" and len(ledger.labels) == settings.num_items
    return ledger.kind.scorecard(
        metric,
        pool,
        ledger.label_array(),
        np.arange(settings.num_items) if is_own_sample else sampled_items(ledger),
        settings.confidence,
        None if is_own_sample else favourite(settings, ledger),
        _surplus(ledger),
        ledger.classes,
        _weighted_sample(ledger),
        groups.typical_size if groups else 1,
        ledger.labels,
        ledger.tickets.keys(),
    )


def stored_scorecard(stored: Store, ledger: Ledger) -> Scorecard:
    collection = ledger.informed(stored.collection(ledger.classes))
    metric, pool = metric_of(ledger.settings, collection), collection.pool(extras=["probabilities"])
    return scorecard(metric, pool, ledger, stored.groups())
