"""The votes between each two models, and what they show."""

import functools
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from jaxsel.core.partition import Partition
from jaxsel.core.shares import wilson
from jaxsel.core.status import Model, Value
from jaxsel.data.pool import has_label
from jaxsel.kinds.preferences.evidence import VoteEvidence
from jaxsel.kinds.preferences.strengths import bradley_terry
from jaxsel.kinds.scorecard import LEAST_DOUBT, Scorecard, Stakes, Table

_LEFT, _TIE, _RIGHT = range(3)
_FEWEST_FOR_BIAS = 20


class VoteScorecard(Scorecard):
    takes_sample = False

    def value(self, model: int, finals: np.ndarray | None = None) -> None:
        return None

    def noise(self, luck: np.ndarray, items: Partition | None) -> np.ndarray:
        """How much of a vote is the voter's whim is not known, so all of it may be."""
        return luck

    def figures(self, finals: np.ndarray) -> list[dict[str, float]]:
        wins, ties = self._counts
        if not (wins.any() or ties.any()):
            return [{}] * len(wins)
        strengths, errors = bradley_terry(wins + ties / 2)
        margins = NormalDist().inv_cdf((1 + self.confidence) / 2) * errors
        ends = np.round([strengths, strengths - margins, strengths + margins], 4).T.tolist()
        return [
            dict(zip(("strength", "strength_low", "strength_high"), e, strict=True)) for e in ends
        ]

    def position_bias(self) -> Value | None:
        """Votes from elsewhere are left out, since their sides may not have been random."""
        said = self.labels[list(self.asked)]
        left, decided = int((said == _LEFT).sum()), int(np.isin(said, (_LEFT, _RIGHT)).sum())
        if decided < _FEWEST_FOR_BIAS:
            return None
        low, high = wilson(left, decided, self.confidence)
        return Value(estimate=round(left / decided, 4), low=low, high=high, labels=decided)

    def tables(self, models: Sequence[Model], numbers: Sequence[int]) -> list[Table]:
        wins, ties = self._counts

        def cell(ours: int, theirs: int) -> str:
            won, tied, lost = wins[ours, theirs], ties[ours, theirs], wins[theirs, ours]
            if ours == theirs or not (votes := won + tied + lost):
                return "–"
            return f"{(won + tied / 2) / votes:.0%}\n{won:.0f}–{tied:.0f}–{lost:.0f}"

        names = [f"{place}. {model.name}" for place, model in enumerate(models, 1)]
        pairs = Table(
            "Head to head",
            "The share of the votes that the row's model got against the column's, a tie counting "
            "half. Below it are its wins, ties and losses. Items with equal outputs are not in "
            "these figures, and count as ties in the verdict.",
            ["Model", *(f"{place}." for place in range(1, len(models) + 1))],
            [[n, *(cell(k, j) for j in numbers)] for n, k in zip(names, numbers, strict=True)],
        )
        strengths = Table(
            "Bradley–Terry strengths",
            "A model that is stronger by 0.4 is expected to get 60% of the votes. One number for "
            "each model cannot show a circle, so the verdict rests on the pairs, and not on these.",
            ["Model", "Strength", f"{100 * self.confidence:g}% interval"],
            [
                [m.name, f"{m.strength:+.2f}", f"{m.strength_low:+.2f} to {m.strength_high:+.2f}"]
                for m in models
                if m.strength is not None
            ],
        )
        return [pairs, strengths]

    def stakes(self, outputs: np.ndarray, model: int, rival: int) -> Stakes:
        """Each vote between the two could have gone to the rival."""
        rows, shape = np.arange(len(outputs)), (*outputs.shape, outputs.shape[1])
        ours, theirs = outputs[:, model], outputs[:, rival]
        orders = (rows, ours, theirs), (rows, theirs, ours)
        queries = np.concatenate([np.ravel_multi_index(order, shape) for order in orders])
        worst, is_known = np.repeat([_RIGHT, _LEFT], len(rows)), has_label(self.labels[queries])
        swing = abs(self.labels[queries] - worst)
        stakes = Stakes(queries, worst, swing, np.full(len(queries), LEAST_DOUBT))
        return Stakes(*(values[is_known] for values in stakes))

    def leads(self, pair: list[int]) -> np.ndarray:
        return self._evidence.shares(pair[0], any_order=True)[:, pair[1]] - 0.5

    def shown(self, row: int, pair: list[int]) -> tuple[None, list[str]]:
        results = ["Preferred", "Not preferred"]
        return None, results if self.leads(pair)[row] > 0 else results[::-1]

    @functools.cached_property
    def _evidence(self) -> VoteEvidence:
        return VoteEvidence(self.metric, self.pool.predictions, self.metric.scaled(self.labels))

    @functools.cached_property
    def _counts(self) -> np.ndarray:
        """[2, K, K] The row's wins over the column, and their ties."""
        firsts, voted = self.pool.predictions, np.array(list(self.answers), int)
        rows, *sides = np.unravel_index(voted, (*firsts.shape, firsts.shape[1]))
        left, right = ((firsts[rows] == side[:, None]).astype(np.float32) for side in sides)
        won, tied, lost = (left.T @ (right * (self.labels[voted] == n)[:, None]) for n in range(3))
        counts = np.array([won + lost.T, tied + tied.T], float)
        return counts if self.pool.tally is None else counts + self.pool.tally
