"""What a verdict claims: that a model is within a tolerance of the best, with some confidence."""

import dataclasses
import math
from fractions import Fraction
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from jaxsel.errors import InputError, unknown_name

Scope = Literal["pool", "expected", "population"]
"""What a verdict is about: the pool's own items, or further items that are drawn like them.

With repeats or votes, "expected" takes the place of "pool": its items, answered without end.
"""


def scope_for(asked: str, is_noisy: bool = False) -> Scope:
    if asked == "population":
        return "population"
    if asked != "pool" and (asked, is_noisy) != ("expected", True):
        raise unknown_name("scope", str(asked), ["pool", "population"])
    return "expected" if is_noisy else "pool"


@dataclasses.dataclass(frozen=True)
class Claim:
    """With prices, the cheapest such model is wanted, and the methods below find it.

    They take NumPy and JAX arrays alike. `within` [K] is each model's chance of being within the
    tolerance of the best, or NaN for one that is far behind.
    """

    tolerance: float  # in items: on a pool of N, one point or one percent of a loss is N/100
    confidence: float
    prices: tuple[float, ...] = ()
    against: int | None = None  # the only model that a candidate must keep up with
    scope: Scope = "pool"
    slices: int = 1  # it is made of each of so many, and any one of them can refute it
    candidates: int = 1  # of which the tested one was chosen, by looking at the pool

    @classmethod
    def of(
        cls, points: float, confidence: float, num_items: int, resolution: int, scope: Scope
    ) -> Self:
        """Checks what a user asks. On new items, a gap need not be a whole number of items."""
        resolution = resolution if scope == "pool" else 0
        return cls(
            tolerance_in_items(points, confidence, num_items, resolution), confidence, scope=scope
        )

    def rivals(self, num_models: int) -> np.ndarray:
        """[K] Whether each model is one that a candidate must keep up with."""
        is_named = np.arange(num_models) == self.against
        return is_named | (self.against is None)

    def choices(self, within: Any) -> Any:
        """[K] The cheapest of the models that are good enough. All models, if none is yet."""
        xp, is_good = within.__array_namespace__(), within >= np.float32(self.confidence)
        prices = xp.where(is_good, xp.asarray(self.prices), np.inf)
        return prices == prices.min()

    def has_hope(self, within: Any) -> Any:
        """Whether a model may still turn out good enough."""
        return within > np.float32(1 - self.confidence)

    def undercutting(self, within: Any, model: Any) -> Any:
        """[K] The models that cost less than this one, and may still turn out good enough."""
        prices = within.__array_namespace__().asarray(self.prices)
        return self.has_hope(within) & (prices < prices[model])

    def settled(self, within: Any, model: Any) -> Any:
        """How sure it is that this model is good enough, and that no cheaper one is."""
        cheaper = within * self.undercutting(within, model)
        return within.__array_namespace__().minimum(within[model], 1 - cheaper.max())


def tolerance_in_items(
    points: float, confidence: float, num_items: int, resolution: int = 1
) -> float:
    """Checks what a user asks of a verdict, and gives its tolerance in items.

    It is a whole number if the metric counts whole items, which its `resolution` says.
    """
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"confidence must lie between 0 and 1, not {confidence!r}.")
    if not (isinstance(points, Real) and 0 <= points < 100):
        raise InputError(f"tolerance must be from 0 to under 100 points, not {points!r}.")
    if not resolution:  # rounding must not put a model that is just at the tolerance past it
        return points * num_items / 100 * (1 + 1e-10)
    # In floats, 0.7 points of 1,000 items could come to 6.999…
    return math.floor(Fraction(str(points)) * num_items / 100)
