"""How far any rival is preferred to a model, head to head."""

import dataclasses
from typing import Self

import numpy as np

from jaxsel.core.metric import Array, Metric, Statistic, Totals
from jaxsel.data.pool import Pool


@dataclasses.dataclass(frozen=True)
class Preference(Metric):
    """An item's "label" is the table [K, K] of the row's share of its votes against the column."""

    name = "preference"
    title = "share of the votes"
    reads_texts = reads_pairs = True
    widest_gain = 0.5

    seed: int = 0  # of the sides

    def seeded(self, seed: int) -> Self:
        return dataclasses.replace(self, seed=seed)

    def scaled(self, answers: np.ndarray) -> np.ndarray:
        """From left, tie and right to the left output's share. A gap is the last index."""
        shares = np.array([1, 0.5, 0, np.nan], np.float32)
        return shares[answers]

    def sides(self, num_items: int, num_models: int) -> np.ndarray:
        """[N, K, K] Whether the row's output goes on the left. It does on half of the items.

        Further items and models leave the sides of the earlier ones as they are.
        """
        coins = np.random.default_rng([self.seed, 3]).random((num_items + 1) // 2) < 0.5
        flips = np.c_[coins, ~coins].ravel()[:num_items]
        models = np.arange(num_models)
        usual = (models[:, None] < models) ^ ((models[:, None] + models) % 2 == 1)
        return (usual ^ flips[:, None, None]) & (models[:, None] != models)

    def informative(self, pool: Pool) -> np.ndarray:
        are_first = pool.is_first[:, :, None] & pool.is_first[:, None]
        return (are_first & self.sides(*pool.predictions.shape)).ravel()

    def statistics(self, outputs: Array, labels: Array) -> dict[str, Statistic]:
        return {"wins": Statistic(labels[..., 0, :, :]), "votes": Statistic(1)}

    def value(self, totals: Totals) -> Array:
        """Minus each model's deficit: the most by which a rival's share exceeds a half."""
        margins = (totals["wins"] - totals["votes"] / 2) / totals["votes"].clip(min=1)
        return -margins.max(axis=0).clip(min=0)
