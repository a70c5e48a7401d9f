"""Bayes Duel on the five collections of people's votes, and the confirmation on misleading ones."""

import functools
from typing import NamedTuple

import numpy as np

from experiments.graded import stops
from experiments.output import Cell, cell, write_table
from experiments.study import Study, real_collections
from jaxsel.certainty.attempts import attempt_at
from jaxsel.core.claim import Claim
from jaxsel.kinds.preferences.evidence import VoteEvidence
from jaxsel.kinds.preferences.metric import Preference
from jaxsel.strategies.bayes_duel import bayes_duel
from jaxsel.strategies.duels import every_pair, rmed

COLLECTIONS = [f"wmt16_{pair}" for pair in ("tureng", "roneng", "deueng", "engrus", "fineng")]
_VOTES, _ITEMS = np.array([250, 500, 1000, 2000]), 1000


def vote_gaps(study: Study) -> None:
    cells, ratios, right = [], [], []
    for data in real_collections("preferences", COLLECTIONS):
        run = functools.partial(
            study.run, data, realisations=2 * study.realisations, budget=2000, tolerance=2
        )
        results = {each.name: run([each]) for each in (every_pair(), rmed(), bayes_duel())}
        gaps = {name: r.gaps(name)[:, _VOTES - 1].mean(axis=0).sum() for name, r in results.items()}
        spent, is_right = stops(results["bayes_duel"])
        confidence = results["bayes_duel"].runs["bayes_duel"].confidence
        assert confidence is not None
        has_stopped = (confidence[:, 0] >= 0.95).any(axis=1)
        figures = {"stop": has_stopped.mean(), "right at a stop": is_right[has_stopped].mean()}
        figures["median votes"] = np.median(spent)
        cells += [cell(data, name, value) for name, value in (gaps | figures).items()]
        ratios.append([gaps["bayes_duel"] / gaps[name] for name in ("uniform", "rmed")])
        right += is_right[has_stopped].tolist()
    means = np.exp(np.log(ratios).mean(axis=0))
    cells += [Cell("Ours, as a share", *each) for each in zip(gaps, means, strict=False)]
    cells.append(Cell("All", "right at a stop", float(np.mean(right))))
    title = "The gap summed at 250, 500, 1,000 and 2,000 votes, and the 95% stop within two points"
    write_table(study.folder / "vote_gaps", title, cells)


class Trap(NamedTuple):
    """Simulated. Model 0 is the candidate, and a rival is preferred to it."""

    shares: list[float]  # of the candidate against each rival, with the sides alike
    leaning: float = 0  # the share of the votes that go to the left, whatever is there

    @property
    def deficit(self) -> float:
        return 100 * (0.5 - min(self.shares)) * (1 - self.leaning)

    def confirmations(self, tolerance: float, runs: int) -> float:
        """All votes are in, which stands for every look that the test may take."""
        size, rng, confirmed = len(self.shares) + 1, np.random.default_rng(0), 0
        chances = np.full((size, size), 0.5)
        chances[0, 1:], chances[1:, 0] = self.shares, 1 - np.array(self.shares)
        chances = self.leaning + (1 - self.leaning) * chances
        outputs = np.tile(np.arange(size), (_ITEMS, 1))
        claim = Claim.of(tolerance, 0.95, _ITEMS, 0, "expected")
        for seed in range(runs):
            metric = Preference(scope="expected", seed=seed)
            lots = rng.random((_ITEMS, size, size))
            votes = np.where(metric.sides(_ITEMS, size), lots < chances, np.nan).ravel()
            evidence, settled = VoteEvidence(metric, outputs, votes), np.zeros(len(votes), bool)
            confirmed += attempt_at(evidence, 0, claim, settled=settled, seed=seed).is_confirmed
        return confirmed / runs


TRAPS = {
    "A circle of three": Trap([0.7, 0.3]),
    "It beats the weak by far, and loses narrowly": Trap([0.47, 0.9, 0.9, 0.9]),
    "The judge gives 40% of its votes to the left": Trap([0.45, 0.8], leaning=0.4),
}


def misleading_votes(study: Study) -> None:
    runs, cells = 20 * study.realisations, []
    for name, trap in TRAPS.items():
        wrong = trap.confirmations(0.999 * trap.deficit, runs)
        right = trap.confirmations(trap.deficit + 8, runs // 10)
        figures = {"a hair under its deficit": wrong, "8 points over": right}
        cells += [Cell(name, key, 100 * each, source="simulated") for key, each in figures.items()]
    title = f"Percent confirmed at δ = 0.05, by the tolerance, in {runs:,} simulated runs"
    write_table(study.folder / "misleading_votes", title, cells)
