"""Choosing by price: the cheapest model that is good enough."""

import dataclasses
from typing import Any

import numpy as np


@dataclasses.dataclass(frozen=True)
class Bargain:
    """What makes a model good enough, and what each one costs.

    The methods take NumPy and JAX arrays alike. `within` [K] is each model's chance of being
    within the tolerance of the best, or NaN for one that is far behind.
    """

    prices: tuple[float, ...]
    tolerance: float  # in items
    confidence: float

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
