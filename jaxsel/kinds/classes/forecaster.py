"""Forecasts any metric on classes, from the models' votes and, if there are any, probabilities.

The label model is that of `label_model`, except that every outcome is one class: under most
metrics it matters which of the classes without a vote is the label.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import MISSING, Pool, distinct_rows
from jaxsel.forecasters import label_model
from jaxsel.forecasters.label_model import Assumptions
from jaxsel.forecasters.linearised import Linearised, Outcomes
from jaxsel.forecasters.patterns import (
    MAX_CLASS_FEATURES,
    MAX_GROUPS,
    MAX_WEIGHTED,
    Patterns,
    distinct_items,
    weighted_models,
)
from jaxsel.forecasters.probabilities import log_features
from jaxsel.kinds.classes.binary import RocAuc

_FEWEST_LISTED = 5  # classes of a pattern, however few models there are to vote for them
_RANK_LOGITS = 10  # the feature of the highest rank, less that of the lowest
_CELLS_AT_ONCE = 2**18  # of a table of patterns and classes

_ASSUMED = Assumptions(
    share_mean=2.0, model_spread=1.0, class_spread=1.0, own_spread=0.5, concentration=12.0
)


class Items(NamedTuple):
    pattern_of: Array  # [N]
    sizes: Array  # [P]
    twin: Array  # [K]
    outputs: Array  # [K, P]
    patterns: Patterns  # of the models that get a weight


class Labels(NamedTuple):
    counts: jax.Array  # [P, G] of each outcome
    weights: jax.Array  # [D] of the latest fit


class ClassForecaster(Linearised):
    """With probabilities, every item is a pattern of its own."""

    def prepare(self, pool: Pool) -> Items:
        outputs = self.metric.outputs(pool)
        originals, original_of = distinct_rows(outputs.swapaxes(0, 1).reshape(outputs.shape[1], -1))
        first, pattern_of = distinct_items(pool)
        ranks = outputs[first] if isinstance(self.metric, RocAuc) else None
        sizes = np.bincount(pattern_of)
        patterns = _by_class(pool, first, np.sort(originals), sizes, ranks, self.metric.positive)
        kind = np.float32 if outputs.dtype.kind == "f" else outputs.dtype
        by_model = outputs[first].swapaxes(0, 1).astype(kind, order="C")
        return Items(pattern_of, patterns.sizes, originals[original_of], by_model, patterns)

    def no_labels(self, data: Items, params: Mapping[str, Any]) -> Labels:
        weights, _ = label_model.prior(
            data.patterns, data.patterns.twin.size, _assumed(data, params)
        )
        return Labels(jnp.zeros_like(data.patterns.shares), weights)

    def observe(self, data: Items, labels: Labels, row: jax.Array, label: jax.Array) -> Labels:
        classes = data.patterns.classes[row]
        is_last = jnp.arange(classes.size) == classes.size - 1  # it stands for all unlisted classes
        outcome = jnp.argmax((classes == label) | is_last)
        return labels._replace(counts=labels.counts.at[row, outcome].add(1))

    def suppose(self, data: Items, labels: Labels, row: jax.Array, chances: jax.Array) -> Labels:
        return labels._replace(counts=labels.counts.at[row].add(chances))

    def predict(
        self, data: Items, params: Mapping[str, Any], labels: Labels, left: jax.Array
    ) -> tuple[Labels, Outcomes]:
        patterns, assumed = data.patterns, _assumed(data, params)
        models, rows = jnp.arange(patterns.twin.size), jnp.arange(left.size)
        posterior = label_model.fit(patterns, models, labels.counts, labels.weights, assumed)
        guess = label_model.guess(label_model.take(patterns, models, rows), posterior)
        ahead = label_model.next_label(guess, labels.counts.T, left, assumed)
        outcomes = Outcomes(
            labels=patterns.classes.T.astype(jnp.int32),
            chances=ahead.chances,
            sensitivity=ahead.sensitivity,
            reach=ahead.reach,
            root=posterior.root,
        )
        return labels._replace(weights=posterior.weights), outcomes

    def slopes(self, data: Items, outcomes: Outcomes) -> Callable[[jax.Array], jax.Array]:
        models, rows = jnp.arange(data.patterns.twin.size), jnp.arange(data.sizes.size)
        everything = label_model.take(data.patterns, models, rows)
        centre = everything.mean(outcomes.chances)
        return lambda g: outcomes.sensitivity * (everything.features[g] - centre)

    def inflation(self, data: Items, params: Mapping[str, Any]) -> jax.Array:
        return 1 + _assumed(data, params).caution / data.patterns.num_distinct


def _assumed(data: Items, params: Mapping[str, Any]) -> Assumptions:
    return label_model.assumptions(data.patterns, params, _ASSUMED)


def _by_class(
    pool: Pool,
    first: np.ndarray,
    originals: np.ndarray,
    sizes: np.ndarray,
    ranks: np.ndarray | None,
    positive: int | None,
) -> Patterns:
    """The patterns of these items [P], with a class for each outcome.

    Any `ranks` [P, K] of the positive class replace the models' own log probabilities. A model may
    rank well with scores that hardly vary, and its forecast AUC would then stay wrong for good.
    """
    blocks = np.array_split(
        first, min(len(first), 1 + len(first) * pool.num_classes // _CELLS_AT_ONCE)
    )
    rng = np.random.default_rng(0)
    parts = [_likeliest(pool.take(block), originals, rng) for block in blocks]
    classes, shares = (np.concatenate(part) for part in zip(*parts, strict=True))
    listed = classes.copy()
    if classes.shape[1] < pool.num_classes:
        listed[:, -1], shares[:, -1] = MISSING, 0

    predictions = pool.predictions[first]
    outcomes = np.full(predictions.shape, MISSING, np.int8)
    agreement = np.zeros(predictions.shape[1])
    for g in range(classes.shape[1]):
        is_voted = (predictions == listed[:, g, None]) & (predictions != MISSING)
        outcomes[is_voted] = g
        agreement += (sizes * shares[:, g]) @ is_voted

    # Every slot is filled, so that all pools of a simulation get the same shapes.
    chosen = weighted_models(originals, agreement)
    twin = np.resize(np.arange(len(chosen)), min(predictions.shape[1], MAX_WEIGHTED))
    log_probabilities = np.zeros((*classes.shape, 0), np.float32)
    if pool.probabilities is not None:
        log_probabilities = log_features(pool.probabilities, first, chosen, listed)
        if ranks is not None:
            is_positive = (listed == positive)[:, :, None]
            log_probabilities[:, :, 1:] = _RANK_LOGITS * is_positive * ranks[:, None, chosen]
        log_probabilities = np.pad(
            log_probabilities, ((0, 0), (0, 0), (0, len(twin) - len(chosen)))
        )
    # The label model reads none of the three empty arrays.
    return Patterns(
        pattern_of=np.zeros(0, np.int32),
        sizes=sizes.astype(np.float32),
        predictions=np.zeros(0, np.int32),
        outcomes=outcomes[:, chosen[twin]],
        classes=classes.astype(np.int32),
        possible=np.ones(classes.shape, bool),
        shares=shares.astype(np.float32),
        log_probabilities=log_probabilities,
        twin=twin,
        num_distinct=np.float32(len(originals)),
        agreement=np.zeros(0, np.float32),
        class_features=np.arange(pool.num_classes if pool.num_classes <= MAX_CLASS_FEATURES else 0),
    )


def _likeliest(
    pool: Pool, originals: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """[N, G] Each item's likeliest classes, which are all if there are few, and their vote shares.

    Of many classes, the last stands for all that are not listed. It is drawn from those by their
    probability, so that over the pool each class gets its due.
    """
    num_items, num_classes = len(pool.predictions), pool.num_classes
    cells = np.arange(num_items)[:, None] * (num_classes + 1) + pool.predictions[:, originals] + 1
    votes = np.bincount(cells.ravel(), minlength=num_items * (num_classes + 1))
    shares = votes.reshape(num_items, -1)[:, 1:] / len(originals)
    num_listed = np.clip(pool.predictions.shape[1], _FEWEST_LISTED, MAX_GROUPS)
    if num_classes <= num_listed + 1:
        return np.tile(np.arange(num_classes), (num_items, 1)), shares

    # Classes without any support are ordered by lot, so that the first ones are not favoured.
    promise = shares + 1e-6 * (1 + rng.random(shares.shape))
    if pool.probabilities is not None:
        promise += pool.probabilities[:, originals].mean(axis=1, dtype=np.float32)
    listed = np.argpartition(-promise, num_listed, axis=1)[:, :num_listed]
    np.put_along_axis(promise, listed, 0, axis=1)
    drawn = (promise / rng.exponential(size=promise.shape)).argmax(axis=1)
    classes = np.column_stack([listed, drawn])
    return classes, np.take_along_axis(shares, classes, axis=1)
