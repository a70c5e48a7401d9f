"""CODA: consensus-driven active model selection (Kay et al., arXiv 2507.23771).

Each model has a Dirichlet over each row of its confusion matrix, with a prior taken from the
models' consensus. The Beta marginals of the diagonal give the probability that a model is best on
a class, and the class shares mix those. The next item is the one whose label is expected to lower
the entropy of that mixture most.

Two observations make it fast. Supposing a label moves each model's Beta in one of only two ways,
a hit or a miss, so the integrals for all items are matrix products. And a real label changes
one class's Betas alone, so the other classes' integrals are kept.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.core.metric import Array
from jaxsel.data.pool import Pool, distinct_rows
from jaxsel.strategies.contract import Params, Strategy

MAX_CLASSES = 200

# The authors' defaults.
_PRIOR_SCALE = 2.0
_CONSENSUS_WEIGHT = 0.1
_LEARNING_RATE = 0.01
_GRID = np.linspace(1e-6, 1 - 1e-6, 256)
_TRAPEZOID = np.r_[0, np.ones(_GRID.size - 2), 0.5].astype(np.float32)


class Consensus(NamedTuple):
    """U counts the distinct sets of models that vote for one class."""

    predictions: Array  # [N, K]
    probabilities: Array  # [N, K, C]
    disagreeing: Array  # [N]
    voters: Array  # [C, U, K]
    voters_of: Array  # [C, N] an index into U
    confusion: Array  # [C, K, C] the prior Dirichlet of each true class and model


class Row(NamedTuple):
    """The belief about one true class. The state stacks one for each class."""

    confusion: jax.Array  # [K, C]
    evidence: jax.Array  # [N] that each item has this class, not normalised
    best: jax.Array  # [K] probability that each model is best on this class
    shifts: jax.Array  # [U, K] how `best` would move if such an item had this class


def coda() -> Strategy:
    """Uses the models' probabilities where the collection has them, and else their votes."""
    return Strategy(
        name="coda",
        prepare=prepare,
        init=init,
        score=score,
        update=update,
        recommend=probability_best,
        record=probability_best,
        uses=("probabilities",),
        takes_unanimous=True,  # they shape the prior, and are asked last
        max_classes=MAX_CLASSES,
    )


def prepare(pool: Pool) -> Consensus:
    classes = np.arange(pool.num_classes)
    votes = pool.predictions[:, :, None] == classes
    if pool.probabilities is None:
        probabilities, consensus = votes.astype(np.float32), pool.group_classes[:, 0]
    else:
        probabilities = pool.probabilities.astype(np.float32)
        consensus = probabilities.mean(axis=1).argmax(axis=1)
    counts = np.stack([probabilities[consensus == c].sum(axis=0, dtype=float) for c in classes])
    shares = counts / counts.sum(axis=2, keepdims=True).clip(min=1e-6)
    base = np.where(classes[:, None] == classes, 1, 1 / max(pool.num_classes - 1, 1))
    confusion = _PRIOR_SCALE * (base[:, None] + _CONSENSUS_WEIGHT * shares)

    distinct = [distinct_rows(np.packbits(votes[:, :, c], axis=1)) for c in classes]
    most = max(len(first) for first, _ in distinct)
    voters = np.stack(
        [votes[np.resize(first, most), :, c] for c, (first, _) in enumerate(distinct)]
    )
    voters_of = np.stack([index for _, index in distinct])
    return Consensus(
        predictions=pool.predictions,
        probabilities=probabilities,
        disagreeing=pool.disagreeing,
        voters=voters,
        voters_of=voters_of,
        confusion=confusion.astype(np.float32),
    )


def init(consensus: Consensus, params: Params, key: jax.Array) -> Row:
    classes = jnp.arange(len(consensus.confusion))
    return jax.lax.map(lambda c: _row(consensus, c, consensus.confusion[c]), classes)


def update(
    consensus: Consensus, params: Params, rows: Row, item: jax.Array, label: jax.Array
) -> Row:
    predicted = jax.nn.one_hot(consensus.predictions[item], len(rows.best), dtype=jnp.float32)
    row = _row(consensus, label, rows.confusion[label] + _LEARNING_RATE * predicted)
    return jax.tree.map(lambda stacked, new: stacked.at[label].set(new), rows, row)


def probability_best(consensus: Consensus, params: Params, rows: Row) -> jax.Array:
    """[K] The mixture over classes."""
    return jnp.matmul(_class_beliefs(rows)[1], rows.best, precision="highest")


def score(consensus: Consensus, params: Params, rows: Row) -> jax.Array:
    """[N] The expected information gain, in nats."""
    by_item, overall = _class_beliefs(rows)
    mixture = probability_best(consensus, params, rows).clip(min=1e-12)
    change = (overall[:, None, None] * rows.shifts).clip(min=-(1 - 1e-6) * mixture)
    # The fall in entropy, written so that two nearly equal entropies are never subtracted.
    falls = change * jnp.log(mixture) + (mixture + change) * jnp.log1p(change / mixture)
    gains = jnp.take_along_axis(falls.sum(axis=2), consensus.voters_of, axis=1)
    return jnp.where(consensus.disagreeing, (by_item * gains).sum(axis=0), -jnp.inf)


def _class_beliefs(rows: Row) -> tuple[jax.Array, jax.Array]:
    """[C, N] Each item's class probabilities, and [C] the pool's class shares."""
    by_item = rows.evidence / rows.evidence.sum(axis=0).clip(min=1e-12)
    return by_item, by_item.sum(axis=1) / by_item.sum().clip(min=1e-12)


def _row(consensus: Consensus, label: jax.Array, confusion: jax.Array) -> Row:
    right = confusion[:, label]
    wrong = confusion.sum(axis=1) - right
    log_cdf, ratio = _beta_tables(right, wrong)
    hit_log_cdf, hit_ratio = _beta_tables(right + 1, wrong)
    miss_log_cdf, miss_ratio = _beta_tables(right, wrong + 1)

    # P(k is best) = ∫ pdf_k / cdf_k · Π_j cdf_j
    voters = consensus.voters[label]
    with jax.default_matmul_precision("highest"):
        best = ratio @ jnp.exp(log_cdf.sum(axis=0))
        product = jnp.exp(miss_log_cdf.sum(axis=0) + voters @ (hit_log_cdf - miss_log_cdf))
        supposed = jnp.where(voters, product @ hit_ratio.T, product @ miss_ratio.T)
        evidence = jnp.einsum("nkc,kc->n", consensus.probabilities, confusion)
    best /= best.sum()
    return Row(confusion, evidence, best, supposed / supposed.sum(axis=1, keepdims=True) - best)


def _beta_tables(right: jax.Array, wrong: jax.Array) -> tuple[jax.Array, jax.Array]:
    """[K, grid] ln cdf, and pdf / cdf with the weights of the trapezoid rule."""
    log_x, log_rest = np.float32(np.log(_GRID)), np.float32(np.log1p(-_GRID))
    log_pdf = (right[:, None] - 1) * log_x + (wrong[:, None] - 1) * log_rest
    log_beta = jax.lax.lgamma(right) + jax.lax.lgamma(wrong) - jax.lax.lgamma(right + wrong)
    mass = jnp.exp(log_pdf - log_beta[:, None]) * float(_GRID[1] - _GRID[0])
    cdf = (mass.cumsum(axis=1) - (mass + mass[:, :1]) / 2).clip(min=1e-30)
    return jnp.log(cdf), mass / cdf * _TRAPEZOID
