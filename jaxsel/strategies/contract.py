"""What a strategy is: a bundle of pure functions that any driver can run."""

import dataclasses
import itertools
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, NamedTuple, Self

import jax
import numpy as np

from jaxsel.core.metric import Array, Metric
from jaxsel.data.pool import Pool
from jaxsel.errors import InputError

Data = Any
"""A pytree of arrays that describes one pool, and stays the same while it is labelled."""
State = Any
"""A pytree of arrays that carries what the labels have taught."""
Params = Mapping[str, Any]
"""One variant's value of each setting, a scalar. They are traced, so `vmap` sweeps them."""


class Belief(NamedTuple):
    """How sure a strategy is about this pool. A model that it has no figure for gets NaN."""

    best: Array  # [K] probability that each model is best, ties included
    within: Array  # [K] probability that each model is within the tolerance of the best
    regret: Array  # [K] expected gap of each model to the best, in items

    @classmethod
    def of_gaps(cls, gaps: Array, tolerance: Array | float, resolution: int = 1) -> Self:
        """From draws [K, any] of each model's gap to the best. Whole gaps are rounded."""
        rounding = max(resolution / 2, 1e-3)
        return cls(
            best=(gaps <= rounding).mean(axis=1, dtype=np.float32),
            within=(gaps <= tolerance + rounding).mean(axis=1, dtype=np.float32),
            regret=gaps.mean(axis=1),
        )


class Narrowing(NamedTuple):
    """How a pool's data shrink to a share of their size. The state must have no item axis.

    Attributes:
        fits: `(data, unasked, share) -> []`: whether that share holds the unasked items.
        narrow: `(data, unasked, share) -> (data, items)`: such data, and the items in them.
    """

    fits: Callable[[Data, jax.Array, float], jax.Array]
    narrow: Callable[[Data, jax.Array, float], tuple[Data, jax.Array]]


class Shortcuts(NamedTuple):
    """What a built-in strategy promises about itself, so that a driver can save work or digits."""

    narrowing: Narrowing | None = None
    heeds_certainty: bool = False  # it recommends any model that is certain to be the best
    ignores_units: bool = False  # it may be given numbers in `Units`, if the metric allows that
    takes_padding: bool = False  # on any axis that is longer than 64, the models and the classes


@dataclasses.dataclass(frozen=True, kw_only=True)
class Strategy:
    """Decides which item to label next.

    Give either `order`, or `init`, `score` and `update`. The driver masks the items already
    asked, breaks ties at random and counts each model's hits, so no strategy has to.

    A strategy that `takes_grades` asks for outputs instead. The pool's items come in a random
    order, and `pool.predictions` names the first model with each output. `score` gives [N, K],
    with minus infinity for an output that it does not want yet. `update` gets a whole round: the
    cells `item * K + model`, padded with -1, and their grades from 0 to 1, with NaN for a skip.
    It must have `recommend`.

    A strategy that `takes_votes` asks for pairs of models. `score` gives [K, K], and the driver
    finds an item and draws the sides. `update` and `reserve` get `(item * K + left) * K + right`,
    and `update` the left output's share: 1, 0.5 or 0. It must have `recommend` too.

    Attributes:
        name: As it appears in tables and files.
        prepare: `(pool) -> data`, in NumPy, once per pool. The driver pads each array with zeros
            at the end of every axis, to stack pools of different shapes, and never asks for a
            padded item. An array with a row per item keeps a row per item.
        order: `(data, params, key) -> [N]`, for a strategy that no label can sway. Items are
            asked from the highest value down.
        init: `(data, params, key) -> state`.
        score: `(data, params, state) -> [N]`. The item with the highest score is asked next.
        update: `(data, params, state, item, label) -> state`. The label is a class index.
        arrange: `(pool) -> permutation`, in NumPy: the order in which `prepare` wants its items.
        expand: `(data) -> data`, on the device, once per pool: for arrays too bulky to send.
        reserve: `(data, params, state, item) -> state`, for an item whose label is on its way.
            Without it, a batch is simply the highest scores.
        refit: `(data, params, state) -> state`, after `init` and after each round of updates:
            for work that is too costly to repeat for every label of a batch.
        recommend: `(data, params, state) -> [K]`. The model with the highest value is
            recommended. Without it, the leader on the labelled items is.
        belief: `(data, params, state, tolerance) -> Belief`, the tolerance being in items.
        forecast: `(data, params, state) -> [K, draws]`: draws of every model's final count of
            hits, up to a shared constant. A live selection's estimate needs one.
        luck: `(data, params, state) -> [K, draws]`: draws of how far those counts would differ
            on another pool like this one. A live selection's estimate needs it too.
        for_metric: `(metric) -> Strategy`: its form for a metric. Without
            it, `recommend` and `belief` count only under accuracy, with a warning elsewhere.
        record: `(data, params, state) -> array`, kept after each label of a traced run.
        settings: For each key of `params`, a number or a list of numbers to sweep. Every
            combination is a variant.
        needs: What the pool must have besides predictions.
        uses: What the pool should bring along if it has it.
        takes_unanimous: Whether it is also offered the items on which all models agree.
        takes_numbers: Whether it also works where labels are numbers or, for references, rows of
            the models' scores.
        takes_grades: Whether it works on graded outputs, and not on labels.
        takes_votes: Whether it works on preferences, and not on labels.
        has_own_stop: Whether it would stop once no item has a positive score.
        max_classes: The most classes that it accepts.
    """

    name: str
    prepare: Callable[[Pool], Data]

    # The picks: either `order`, or the three after it.
    order: Callable[[Data, Params, jax.Array], jax.Array] | None = None
    init: Callable[[Data, Params, jax.Array], State] | None = None
    score: Callable[[Data, Params, State], jax.Array] | None = None
    update: Callable[[Data, Params, State, jax.Array, jax.Array], State] | None = None

    # Optional, to save work or to pick better batches.
    arrange: Callable[[Pool], np.ndarray] | None = None
    expand: Callable[[Data], Data] | None = None
    reserve: Callable[[Data, Params, State, jax.Array], State] | None = None
    refit: Callable[[Data, Params, State], State] | None = None

    # Optional: what it believes.
    recommend: Callable[[Data, Params, State], jax.Array] | None = None
    belief: Callable[[Data, Params, State, jax.Array], Belief] | None = None
    forecast: Callable[[Data, Params, State], jax.Array] | None = None
    luck: Callable[[Data, Params, State], jax.Array] | None = None
    for_metric: Callable[[Metric], "Strategy"] | None = None
    record: Callable[[Data, Params, State], jax.Array] | None = None

    # Left out of comparisons, so that other values reuse the compiled loop.
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict, compare=False)

    # What it works on.
    needs: tuple[Literal["probabilities", "embeddings"], ...] = ()
    uses: tuple[Literal["probabilities", "embeddings"], ...] = ()
    takes_unanimous: bool = False
    takes_numbers: bool = False
    takes_grades: bool = False
    takes_votes: bool = False
    has_own_stop: bool = False
    max_classes: int | None = None
    _promise: tuple[tuple[Callable, ...], Shortcuts] = dataclasses.field(
        default=((), Shortcuts()), repr=False
    )

    def __post_init__(self) -> None:
        adaptive = [part is not None for part in (self.init, self.score, self.update)]
        if any(adaptive) if self.order else not all(adaptive):
            raise InputError(f"{self.name}: give either order, or init, score and update.")
        if self.outputs_shown and not (self.score and self.recommend):
            raise InputError(f"{self.name}: on {self.contents[0]}, give score and recommend.")
        listed = {key: _numbers(f"{self.name}: {key}", v) for key, v in self.settings.items()}
        object.__setattr__(self, "settings", listed)

    @property
    def contents(self) -> tuple[str, ...]:
        """What the collections hold that it works on."""
        of_labels = ("classes", "numbers", "texts") if self.takes_numbers else ("classes",)
        return (of_labels, ("graded outputs",), ("outputs to vote on",))[self.outputs_shown]

    @property
    def outputs_shown(self) -> int:
        """By one of its queries."""
        return 2 if self.takes_votes else int(self.takes_grades)

    def promising(self, shortcuts: Shortcuts) -> Self:
        return dataclasses.replace(self, _promise=(self._functions, shortcuts))

    @property
    def shortcuts(self) -> Shortcuts:
        """None hold for a copy in which any function was replaced."""
        functions, shortcuts = self._promise
        return shortcuts if functions == self._functions else Shortcuts()

    @property
    def _functions(self) -> tuple[Callable, ...]:
        return tuple(part for part in vars(self).values() if callable(part))

    @property
    def variants(self) -> list[dict[str, float]]:
        """Every combination of the settings."""
        combinations = itertools.product(*self.settings.values())
        return [dict(zip(self.settings, values, strict=True)) for values in combinations]

    @property
    def params(self) -> dict[str, np.ndarray]:
        """[V] Each setting's value in each variant."""
        return {key: np.array([v[key] for v in self.variants], np.float32) for key in self.settings}


def sweep(key: str, values: float | Sequence[float]) -> tuple[float, ...]:
    """A setting given as a number or as a list of numbers, without repeats."""
    listed = _numbers(key, values)
    if any(isinstance(value, bool) for value in listed):
        raise InputError(f"{key} must be a number or a list of numbers, not {values!r}.")
    return tuple(dict.fromkeys(round(float(value), 12) for value in listed))


def _numbers(key: str, values: Any) -> tuple[float, ...]:
    listed = [np.asarray(value).tolist() for value in np.atleast_1d(np.asarray(values, object))]
    if not listed or not all(isinstance(value, Real) for value in listed):
        raise InputError(f"{key} must be a number or a list of numbers, not {values!r}.")
    return tuple(listed)
