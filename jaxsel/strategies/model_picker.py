"""Model Picker: ask for the label that should leave the least doubt about the best model.

Algorithm 1 of Kasper, "Label-efficient model selection for pretrained classifiers" (2024). With
γ = (1 − ε)/ε the posterior over models is p ∝ γ^hits, and the next item is the one with the least
entropy of p, averaged over the classes that its label might be.

A class that no model predicts leaves the entropy H as it is, so only an item's vote groups count.
A label that rewards a group by the factor r changes H by

    log1p(x) − y/(1 + x),   x = (r − 1)·Σp,   y = (r − 1)·Σp·(ln p + H) + r·ln r·Σp,

with the sums over the group: one matrix product gives them for all groups and all ε. Rewarding
the leader's group by γ is the same as rewarding everyone else by 1/γ, and is computed that way.
The leader's mass then never enters a sum, so nothing cancels when it holds nearly all of it.
"""

import dataclasses
import itertools
from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp
import numpy as np

from jaxsel.data.pool import Pool
from jaxsel.errors import InputError
from jaxsel.strategies.contract import Narrowing, Params, Shortcuts, Strategy, sweep

DEFAULT_GRID = tuple(hundredths / 100 for hundredths in range(35, 50))

# Items are sorted by their number of groups, so that the groups numbered from one of these edges
# to the next fill a dense block over the first so many items: no scatter, and little padding.
_BLOCK_EDGES = (0, 2, 3, 4, 5, 6, 7, 8, 10, 2**15)
_SPARE_COLUMNS = 8

# Past this lead, in nats, the gains only shrink in proportion, and would soon underflow.
_SATURATED = 25.0


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Votes:
    """A pool's vote groups. Memberships travel as packed bits, and are 0 or 1 once expanded."""

    predictions: jax.Array  # [N, K]
    alone: jax.Array  # [K, N] whether a model is the only member of its group
    members: jax.Array  # [K, any] the members of the larger groups, block after block
    # For each group number, the items that have such a group.
    widths: tuple[int, ...] = dataclasses.field(metadata={"static": True})


def model_picker(epsilon: float | Sequence[float] = DEFAULT_GRID) -> Strategy:
    """Model Picker for one or many ε, each between 0 and 0.5. A lower ε commits sooner."""
    grid = sweep("epsilon", epsilon)
    for value in grid:
        if not 0 < np.float32(value) < 0.5:
            raise InputError(f"epsilon must lie strictly between 0 and 0.5, not {value:g}.")
    return Strategy(
        name="model_picker",
        arrange=arrange,
        prepare=prepare,
        expand=expand,
        init=init,
        score=score,
        update=update,
        record=posterior,
        settings={"epsilon": grid},
        has_own_stop=True,
    ).promising(Shortcuts(Narrowing(fits, narrow)))


def arrange(pool: Pool) -> np.ndarray:
    return np.argsort(-(pool.group_sizes > 1).sum(axis=1), kind="stable")


def prepare(pool: Pool) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, ...]]:
    num_shared = (pool.group_sizes > 1).sum(axis=1)
    alone = pool.groups >= num_shared[:, None]
    shared = np.where(alone, -1, pool.groups)
    most_possible = min(pool.num_classes, pool.groups.shape[1] // 2)
    blocks = []
    for start, stop in itertools.pairwise(_BLOCK_EDGES):
        if start < most_possible:
            numbers = np.arange(start, min(stop, num_shared.max(initial=0)), dtype=np.int16)
            items = np.flatnonzero(num_shared > start).max(initial=-1) + 1
            blocks.append(np.packbits(shared[:items] == numbers[:, None, None], axis=-1))
    return pool.predictions, np.packbits(alone, axis=-1), tuple(blocks)


def expand(packed: tuple[jax.Array, jax.Array, tuple[jax.Array, ...]]) -> Votes:
    predictions, alone, blocks = packed
    blocks = tuple(bits[:, : len(alone)] for bits in blocks)  # each was padded on its own

    def unpack(bits: jax.Array) -> jax.Array:
        return jnp.unpackbits(bits.T, axis=0, count=predictions.shape[1]).astype(jnp.float32)

    rows = [bits.reshape(-1, alone.shape[1]) for bits in blocks if bits.size]
    members = jnp.concatenate(rows or [alone[:1]])  # JAX cannot unpack an empty array
    widths = tuple(bits.shape[1] for bits in blocks for _ in range(len(bits)))
    return Votes(predictions, unpack(alone), unpack(members), widths)


def fits(votes: Votes, unasked: jax.Array, share: float) -> jax.Array:
    widths = np.array([len(unasked), *votes.widths])
    counts = (unasked & (np.arange(len(unasked)) < widths[:, None])).sum(axis=1)
    return (counts <= _shrunk(widths, share)).all()


def narrow(votes: Votes, unasked: jax.Array, share: float) -> tuple[Votes, jax.Array]:
    """The unasked items keep their order, so each block still covers the first so many."""
    items = jnp.argsort(~unasked, stable=True)[: _shrunk(len(unasked), share)]
    old, widths = np.array(votes.widths, int), _shrunk(votes.widths, share)
    block = np.repeat(np.arange(len(old)), widths)  # of each new column
    item = items[np.arange(len(block)) - (widths.cumsum() - widths)[block]]
    columns = (old.cumsum() - old)[block] + item
    members = jnp.where(item < old[block], votes.members[:, columns], 0)
    predictions, alone = votes.predictions[items], votes.alone[:, items]
    return Votes(predictions, alone, members, tuple(widths.tolist())), items


def _shrunk(widths: int | Sequence[int] | np.ndarray, share: float) -> np.ndarray:
    """A few columns to spare, since the smallest blocks empty unevenly."""
    return np.minimum(widths, np.multiply(widths, share) + _SPARE_COLUMNS).astype(int)


def init(votes: Votes, params: Params, key: jax.Array) -> jax.Array:
    """[K] The state is each model's count of hits: whole numbers, which never drift."""
    return jnp.zeros(votes.predictions.shape[1], jnp.int32)


def update(
    votes: Votes, params: Params, hits: jax.Array, item: jax.Array, label: jax.Array
) -> jax.Array:
    """Rewards the models that predicted the label (eq. 3.12)."""
    chex.assert_shape(hits, votes.predictions.shape[1:])
    chex.assert_rank([item, label], 0)
    return hits + (votes.predictions[item] == label)


def posterior(votes: Votes, params: Params, hits: jax.Array) -> jax.Array:
    """[K] Eq. 3.8. It steers the search, but is no calibrated probability of being best."""
    return jax.nn.softmax((hits - hits.max()) * jnp.log1p(_reward(params)))


def score(votes: Votes, params: Params, hits: jax.Array) -> jax.Array:
    """[N] Each item's information gain (eq. 3.4), up to a positive factor. It can be negative."""
    chex.assert_shape(hits, votes.predictions.shape[1:])
    chex.assert_shape(params["epsilon"], ())
    reward = _reward(params)
    log_gamma, inverse_gamma = jnp.log1p(reward), 1 / (1 + reward)
    terms = _model_terms(hits, reward)

    def gain(sums: jax.Array) -> jax.Array:
        x, y = sums
        holds_leader = x < 0
        y = jnp.where(holds_leader, (y - x * log_gamma) * inverse_gamma, y)
        x = jnp.where(holds_leader, x * inverse_gamma, x)
        # log1p(x) is ln z plus what rounding z lost, over z. The maximum keeps XLA from
        # cancelling the ones.
        z = jnp.maximum(1 + x, 1e-30)
        return (y - (x - (z - 1))) / z - jnp.log(z)

    by_group = gain(jnp.matmul(terms, votes.members, precision="highest"))
    rows = [jnp.matmul(gain(terms), votes.alone, precision="highest")]
    for start, stop in itertools.pairwise(itertools.accumulate(votes.widths, initial=0)):
        rows.append(by_group[start:stop])
    return _ragged_sum(rows)


def _ragged_sum(rows: Sequence[jax.Array]) -> jax.Array:
    """As if the short rows went on in zeros. A real pad keeps XLA from vectorising the log."""
    edges = sorted({0, *map(len, rows)})
    return jnp.concatenate(
        [
            sum(row[start:stop] for row in rows if len(row) >= stop)
            for start, stop in itertools.pairwise(edges)
        ]
    )


def _reward(params: Params) -> jax.Array:
    """γ − 1, without the cancellation near ε = 0.5."""
    return (1 - 2 * params["epsilon"]) / params["epsilon"]


def _model_terms(hits: jax.Array, reward: jax.Array) -> jax.Array:
    """[2, K] Each model's share of x and y for r = γ.

    The leader gets minus the sum of all others. A group that holds the leader then sums to minus
    its non-members: x < 0 marks it, and x/γ and (y − x·ln γ)/γ are its sums for r = 1/γ.
    """
    log_gamma = jnp.log1p(reward)
    is_leader = jnp.arange(hits.size) == jnp.argmax(hits)
    log_weight = (hits - hits.max()) * log_gamma
    log_rival = jnp.where(is_leader, -1e30, log_weight)
    lift = jnp.maximum(-_SATURATED - log_rival.max(), 0)
    weight = jnp.where(is_leader, 0, jnp.exp(log_rival + lift))
    p = weight / (1 + weight.sum())
    surprise = log_weight - (p * log_weight).sum()  # ln p + H
    terms = jnp.stack([p * reward, p * (reward * surprise + (1 + reward) * log_gamma)])
    return jnp.where(is_leader, -terms.sum(axis=1, keepdims=True), terms)
