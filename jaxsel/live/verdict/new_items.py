"""What the pool says about further items that are drawn like its own."""

import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from jaxsel.core.claim import Claim, Scope
from jaxsel.core.finals import among, gaps_of, leads_of, shaped_like, values_of
from jaxsel.core.partition import Partition
from jaxsel.live.verdict.ranking import unproved

_MOST_GROWTH = 1000  # times the pool; more items than that are no advice
_ALIKE_PAIRS = 2  # until the labels show otherwise, the items of a group count as copies
# To foresee what all labels would show:
_ENDINGS, _MODELS_FOLLOWED, _FOLLOWED_IN_PAIRS = 100, 48, 12


class Forecast(NamedTuple):
    """Draws in items, each in one of the two forms of `core.finals`."""

    pool: np.ndarray  # [K, draws] each model's final value on the pool
    luck_of_single_items: np.ndarray  # [K, draws] how far that would differ on another such pool
    design_effect: float = 1  # the factor by which groups raise the variance of that
    noise: np.ndarray | float = 0  # [K, draws] how far it would differ if repeats were made anew
    flattery: np.ndarray | float = 0  # [K, 1] what it owes to having been tuned on this pool

    @property
    def luck(self) -> np.ndarray:
        if self.design_effect == 1 and not np.any(self.flattery):
            return self.luck_of_single_items
        return self.luck_of_single_items * math.sqrt(self.design_effect) - self.flattery

    @property
    def order(self) -> np.ndarray:
        """[K] The models, from the most promising on the pool down."""
        return np.argsort(-values_of(self.pool).mean(axis=1), kind="stable")

    def beyond_pool(self, scope: Scope) -> np.ndarray:
        """[K, draws] How far each value within the scope lies from that on the pool."""
        if scope == "population":
            return self.luck
        return np.broadcast_to(self.noise if scope == "expected" else 0, self.pool.shape)

    def about(self, scope: Scope) -> np.ndarray:
        return self.pool + self.beyond_pool(scope)


def without_flattery(forecast: Forecast, attempts: Sequence[int]) -> Forecast:
    """A model that is the last of several attempts is taken for the luckiest of so many equals."""
    if max(attempts) == 1 or len(attempts) == 1:
        return forecast
    first, second = forecast.order[:2]
    own_luck = leads_of(forecast.luck, first).std(axis=1) / math.sqrt(2)
    own_luck[first] = own_luck[second]
    # Blom's approximation to the mean of the highest of n standard normal draws.
    highest = [NormalDist().inv_cdf((n - 3 / 8) / (n + 1 / 4)) for n in attempts]
    return forecast._replace(flattery=shaped_like(forecast.pool, (own_luck * highest)[:, None]))


def chance(forecast: Forecast, model: int, claim: Claim) -> float:
    """That none of the claim's rivals beats the model by more than the tolerance, on new items."""
    leads = leads_of(forecast.about("population"), model)
    gaps = -leads[claim.rivals(len(leads))].min(axis=0)
    return unproved((gaps <= claim.tolerance + 1e-3).mean())


def more_items(forecast: Forecast, model: int, claim: Claim, num_items: int) -> int | None:
    """How many more would bring that chance to the confidence, if the gaps stay as they seem.

    In a pool that is f times as large, luck moves a gap by 1/√f as many points.
    """
    is_rival = np.arange(len(forecast.pool)) != model
    room = (claim.tolerance + leads_of(forecast.pool, model).mean(axis=1))[is_rival]
    if (room <= 0).any():
        return None
    setbacks = -leads_of(forecast.luck, model)[is_rival] / room[:, None]
    growth = np.quantile(setbacks.max(axis=0, initial=0), claim.confidence) ** 2
    if growth > _MOST_GROWTH:
        return None
    return math.ceil(float(f"{max(growth - 1, 0) * num_items:.2g}"))


def would_be_sure(forecast: Forecast, claim: Claim, order: np.ndarray) -> np.ndarray:
    """[K, endings] Whether each model would reach the confidence, if the whole pool had labels."""
    models = order[: _MODELS_FOLLOWED if forecast.pool.ndim == 2 else _FOLLOWED_IN_PAIRS]
    endings = among(forecast.pool, models)[..., :_ENDINGS].astype(np.float32)
    luck = among(forecast.beyond_pool(claim.scope), models).astype(np.float32)
    found = np.zeros((len(order), endings.shape[-1]), bool)
    for number in range(endings.shape[-1]):
        is_within = gaps_of(endings[..., [number]] + luck) <= claim.tolerance + 1e-3
        found[models, number] = is_within.mean(axis=1) >= claim.confidence
    return found


def design_effect(groups: Partition, leads: np.ndarray, differs: np.ndarray) -> float:
    """By what factor groups raise the variance of a gap between two models.

    `leads` [N] is one's lead on each item, or NaN, and `differs` [N] whether their outputs differ.
    The known leads tell how far a group's items go together. With all known, this is the usual
    cluster-robust variance over the plain one.
    """

    def pairs(values: np.ndarray) -> float:
        """The sum of their products, over any two items of one group."""
        by_group = np.bincount(groups.part_of, values)
        return np.square(by_group).sum() - np.square(values, dtype=float).sum()

    is_known = differs & ~np.isnan(leads)
    known = np.where(is_known, leads, 0)
    known /= np.sqrt(np.square(known).sum() / max(is_known.sum(), 1)) or 1
    correlation = (pairs(known) + _ALIKE_PAIRS) / (pairs(is_known) + _ALIKE_PAIRS)
    return 1 + float(np.clip(correlation, 0, 1)) * pairs(differs) / max(differs.sum(), 1)
