"""Tests against one rival, about new items and of each slice: their errors, and their labels."""

import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from experiments.metrics import TESTED, trap
from experiments.output import Cell, cell, write_table
from experiments.study import Study, collection
from jaxsel.certainty.attempts import attempt_at, play
from jaxsel.certainty.evidence import Evidence
from jaxsel.certainty.sequential import SequentialTest
from jaxsel.core.claim import Claim, Scope
from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection
from jaxsel.data.pool import only
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.registry import KINDS

_COLLECTIONS = "pacs", "emotion", "cifar10_30", "imagenet_v2_27"
_BATCH, _SLICES, _POOL, _CANDIDATES = 20, 5, 2000, 3


def misleading_pairs(study: Study) -> None:
    """On the pool. A flawless third model must neither refute nor help the candidate."""
    runs, cells = 20 * study.realisations, []
    for name in TESTED:
        pool = trap(name, with_flawless_model=True)
        shares = {
            "confirmed": pool.share("confirmed", 0.999 * pool.gap, runs, against=1),
            "refuted": pool.share("refuted", 1.001 * pool.gap, runs, against=1),
        }
        if name in ("accuracy", "f1"):
            each = pool.verdicts("refuted", 1.001 * pool.gap, _SLICES * runs, 0, 1, _SLICES)
            shares["refuted by any of 5 slices"] = each.reshape(runs, -1).any(axis=1).mean()
        cells += [Cell(name, key, 100 * share, source="simulated") for key, share in shares.items()]
    title = f"Percent of wrong verdicts against one rival, on simulated pools, {runs:,} runs each"
    write_table(study.folder / "misleading_pairs", title, cells)


@dataclasses.dataclass(frozen=True)
class Population:
    """Simulated. Model 0 beats each of the others by `gap`: on a few items, and by a lot."""

    metric: Metric
    outputs: np.ndarray  # [N, 2]
    answers: np.ndarray  # [N] or [N, 2]
    gap: float

    @classmethod
    def under(cls, name: str) -> "Population":
        if name == "grade":  # the best model wins 1 on one item in ten, and loses 0.08 on the rest
            grades = np.array([[1, 0], *[[0.5, 0.58]] * 9])
            return cls(MeanGrade(scope="population"), np.tile([0, 1], (10, 1)), grades, 2.8)
        pool = trap(name)
        metric = dataclasses.replace(pool.metric, scope="population")
        return cls(metric, pool.outputs[:, ::-1], pool.labels, pool.gap)

    def test(
        self, rng: np.random.Generator, tolerance: float, copies: int = 1, **claim: Any
    ) -> SequentialTest:
        """A test of model 1 with all answers in, which stands for a look after each one.

        With `copies`, the pool has whole groups of equal items.
        """
        groups = np.arange(_POOL) // copies
        rows = rng.integers(len(self.outputs), size=_POOL)[groups]
        answers = self.answers[rows].ravel()
        evidence = KINDS[self.metric.name].guarantees.evidence(
            self.metric, self.outputs[rows], answers
        )
        asked = dataclasses.replace(
            Claim.of(tolerance, 0.95, _POOL, 0, "population"), against=0, **claim
        )
        return attempt_at(evidence, 1, asked, settled=answers != answers, groups=groups)


def misleading_populations(study: Study) -> None:
    """The tolerance is a hair from the true gap. Each run draws a new pool."""
    runs, cells, rng = 20 * study.realisations, [], np.random.default_rng(0)
    for name in ("accuracy", "cost", "mae", "grade"):
        population = Population.under(name)
        too_far = functools.partial(population.test, rng, 0.999 * population.gap)
        close = functools.partial(population.test, rng, 1.001 * population.gap)
        errors = {
            "confirmed": [too_far().is_confirmed for _ in range(runs)],
            "confirmed, in groups of 5": [too_far(copies=5).is_confirmed for _ in range(runs)],
        }
        if not population.metric.is_loss:
            errors |= {
                "refuted": [close().is_refuted for _ in range(runs)],
                "any of 3 confirmed": [
                    any(
                        too_far(candidates=_CANDIDATES + 1).is_confirmed for _ in range(_CANDIDATES)
                    )
                    for _ in range(runs)
                ],
                "refuted by any of 5 slices": [
                    any(close(slices=_SLICES).is_refuted for _ in range(_SLICES))
                    for _ in range(runs)
                ],
            }
        cells += [
            Cell(name, key, 100 * np.mean(each), source="simulated") for key, each in errors.items()
        ]
    title = f"Percent of wrong verdicts about simulated populations, {runs:,} runs each"
    write_table(study.folder / "misleading_populations", title, cells)


def confirming_claims(study: Study) -> None:
    """The best model of a whole collection is tested within one point, from no labels."""
    cells = []
    for data in map(collection, _COLLECTIONS):
        assert data.labels is not None
        best, second, *_ = np.argsort(
            -(data.predictions == data.labels[:, None]).sum(axis=0)
        ).tolist()
        claims: dict[str, tuple[Scope, int | None, int]] = {
            "pool": ("pool", None, 1),
            "pool, one rival": ("pool", second, 1),
            "pool, one rival, 5 slices": ("pool", second, _SLICES),
            "population": ("population", None, 1),
            "population, one rival": ("population", second, 1),
            "population, one rival, 5 slices": ("population", second, _SLICES),
        }
        for name, claim in claims.items():
            runs = [_confirm(data, best, seed, *claim) for seed in range(study.realisations // 10)]
            labels, passed = np.mean(runs, axis=0)
            cells.append(cell(data, name, labels, interval=f"{passed:.0%} pass"))
    write_table(study.folder / "confirming_claims", "Mean labels until the test ends", cells)


def _confirm(
    data: Collection, model: int, seed: int, scope: Scope, against: int | None, slices: int
) -> tuple[int, bool]:
    """On random slices. Against all rivals, the model counts as chosen on this pool."""
    assert data.labels is not None
    labels, passes = 0, True
    for rows in np.array_split(np.random.default_rng(seed).permutation(data.num_items), slices):
        claim = dataclasses.replace(
            Claim.of(1, 0.95, len(rows), 1, scope),
            against=against,
            slices=slices,
            candidates=data.num_models if against is None else 1,
        )
        evidence = functools.partial(_evidence, scope, data.predictions[rows], data.labels[rows])
        nothing, key = np.zeros(len(rows), bool), jax.random.key(seed)
        test, spent = play(evidence, model, claim, settled=nothing, key=key, batch=_BATCH)
        labels, passes = labels + spent, passes and test.is_confirmed
    return labels, passes


def _evidence(
    scope: Scope, predictions: np.ndarray, labels: np.ndarray, asked: np.ndarray
) -> Evidence:
    return KINDS["accuracy"].guarantees.evidence(
        Accuracy(scope=scope), predictions, only(labels, asked)
    )
