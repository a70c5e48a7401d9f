"""How often the confirmation errs on graded outputs, on simulated pools built to mislead."""

import dataclasses

import jax
import numpy as np

from experiments.output import Cell, write_table
from experiments.study import Study
from jaxsel.certainty.attempts import play
from jaxsel.core.claim import Claim
from jaxsel.data.pool import only
from jaxsel.kinds.grades.evidence import GradeEvidence
from jaxsel.kinds.grades.metric import MeanGrade

ITEMS = 200


@dataclasses.dataclass(frozen=True)
class Trap:
    """The candidate is model 0, and model 1 beats it."""

    grades: np.ndarray  # [N, K]
    fails: np.ndarray | bool = False  # [N, K] the calls that give no grade
    settled: np.ndarray | bool = False  # [N, K] those that were made before the attempt
    outputs: np.ndarray | None = None  # [N, K]

    @property
    def gap(self) -> float:
        """In items."""
        return float(self.grades.sum(axis=0).max() - self.grades[:, 0].sum())

    def share(self, verdict: str, tolerance: float, runs: int) -> float:
        """The share of attempts that end "confirmed", or "refuted"."""
        own = np.indices(self.grades.shape)[1]
        grades = np.where(self.fails, np.nan, self.grades)
        outputs = own if self.outputs is None else self.outputs
        tests = (
            play(
                lambda asked: GradeEvidence(MeanGrade(), outputs, only(grades.ravel(), asked)),
                candidate=0,
                claim=Claim(tolerance, 0.95),
                settled=np.broadcast_to(self.settled, grades.shape).ravel(),
                key=jax.random.key(run),
                batch=ITEMS // 5,  # the bets remember their best moment, so few looks miss nothing
            )[0]
            for run in range(runs)
        )
        return float(np.mean([getattr(test, f"is_{verdict}") for test in tests]))


def traps() -> dict[str, Trap]:
    items, rng = np.arange(ITEMS)[:, None], np.random.default_rng(0)
    rare = np.hstack([np.full((ITEMS, 1), 0.05), items < 14, rng.random((ITEMS, 1)) / 10])
    passes = 1.0 * np.hstack(
        [(items >= 60) & (items < 160), (items < 60) | (items >= 116), items < 0]
    )
    passes[160:, 1] = 0
    wins = (passes[:, 1] > passes[:, 0])[:, None]
    is_rival, sometimes = np.arange(3) == 1, rng.random((ITEMS, 1)) < 0.2
    alike = np.where((passes[:, 0] == passes[:, 1])[:, None] & is_rival, 0, np.arange(3))
    return {
        "A rival with rare, very high scores": Trap(rare),
        "A near tie in passes": Trap(passes),
        "The rival's calls fail on its wins": Trap(passes, fails=wins & is_rival),
        "A fifth of the rival's wins fail": Trap(passes, fails=wins & is_rival & sometimes),
        "The candidate's calls fail on its losses": Trap(passes, fails=wins & ~is_rival),
        "The candidate's wins were graded first": Trap(
            passes, settled=(items >= 60) & (items < 90)
        ),
        "The two often give the same output": Trap(passes, outputs=alike),
    }


def misleading_grades(study: Study) -> None:
    """The tolerance is a hair under the true gap to confirm, and a hair over it to refute."""
    cells, runs = [], 20 * study.realisations
    for name, trap in traps().items():
        for verdict, hair in {"confirmed": -1e-6, "refuted": 1e-6}.items():
            share = trap.share(verdict, trap.gap + hair, runs)
            cells.append(Cell(name, verdict, 100 * share, source="simulated"))
    title = f"Percent of wrong verdicts at δ = 0.05, on simulated pools, {runs:,} runs each"
    write_table(study.folder / "misleading_grades", title, cells)
