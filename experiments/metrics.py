"""The confirmation of a loss."""

import functools

import jax
import numpy as np

from experiments.output import Cell, write_table
from experiments.study import Study
from jaxsel.certainty.confirmation import Attempt, attempt_level, run_to_end
from jaxsel.certainty.gains import Evidence
from jaxsel.data.pool import only
from jaxsel.scoring.losses import Cost, LogLoss
from jaxsel.scoring.metric import MeanMetric
from jaxsel.scoring.regression import MeanAbsoluteError

SHARE = 0.01
"""The tolerance of the misleading pools."""


def misleading_losses(study: Study) -> None:
    runs, cells = 20 * study.realisations, []
    for name, trap in loss_traps().items():
        for column, skipped in {"all answered": 0, "10% of the rival's wins skipped": 0.1}.items():
            share = wrongly_confirmed(*trap, skipped=skipped, runs=runs)
            cells.append(Cell(name, column, 100 * share, source="simulated"))
    title = f"Percent confirmed at δ = 0.05, on simulated pools built to mislead, {runs:,} runs"
    write_table(study.folder / "misleading_losses", title, cells)


def loss_traps() -> dict[str, tuple[MeanMetric, np.ndarray, np.ndarray]]:
    """Model 0 wins a little on most items, and loses so much on a few that it is just too bad."""
    is_rare = np.arange(300) < 30
    # The candidate's total loss is 1.011 times the rival's, which loses 1 on each common item.
    large = 1.011 * 270 / 30
    numbers = np.column_stack([large * is_rare, ~is_rare]).astype(float)
    logs = -np.stack([numbers, np.full((300, 2), 0.5)], axis=2)
    return {
        "cost": (Cost(2, costs=((0, 1), (large, 0))), np.tile([0, 1], (300, 1)), 1 * is_rare),
        "log_loss": (LogLoss(2), logs, np.zeros(300, int)),
        "mae": (MeanAbsoluteError(), numbers, np.zeros(300)),
    }


def wrongly_confirmed(
    metric: MeanMetric, outputs: np.ndarray, labels: np.ndarray, skipped: float, runs: int
) -> float:
    answers = only(labels, np.arange(len(labels)) >= 30 * skipped)
    gains = Evidence(metric, outputs, answers, SHARE).gains(0)
    attempt = Attempt(gains, tolerance=0, resolution=0, level=attempt_level(0.05, 1))
    play = functools.partial(run_to_end, attempt, np.ones(len(labels), bool))
    return float(jax.vmap(play)(jax.random.split(jax.random.key(0), runs))[0].mean())
