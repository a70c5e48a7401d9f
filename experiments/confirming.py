"""What the confirmation costs on real data, and how often it errs on pools built to mislead it."""

import functools
from typing import NamedTuple

import jax
import numpy as np

from experiments.output import Cell, cell, write_table
from experiments.study import Study, collection
from jaxsel.certainty.bets import Attempt, attempt_level
from jaxsel.certainty.draws import run_to_end
from jaxsel.certainty.means import MeanEvidence
from jaxsel.data.collection import require_labels
from jaxsel.data.pool import MISSING
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.strategies.bayes_picker import bayes_picker

DELTA = 0.05
TOLERANCE = 5


class Trap(NamedTuple):
    """A simulated pool whose labels are all 0. Model 1 beats model 0 by one item too many."""

    predictions: np.ndarray  # [N, K]
    skipped: np.ndarray  # [N]
    attempts: int = 1


def _duel(wins: int, others: int = 0) -> np.ndarray:
    """The rival's wins come first, then the candidate's. Any others side with the candidate."""
    rival_right = np.arange(2 * wins + TOLERANCE + 1) < wins + TOLERANCE + 1
    return np.column_stack([rival_right, ~rival_right, *[rival_right] * others]).astype(np.int16)


def traps() -> dict[str, Trap]:
    duel, crowd = _duel(200), _duel(200, others=8)
    nothing, rows = np.zeros(len(duel), bool), np.arange(len(duel))
    # Each decoy differs from the candidate on a few of its wins, which are then drawn too often.
    decoys = _duel(200, others=20)
    decoys[-200:, 2:] = np.arange(200)[:, None] // 10 == np.arange(20)
    return {
        "a rival one item past the tolerance": Trap(duel, nothing),
        "a lone dissenter that is best": Trap(crowd, nothing),
        "decoys on the candidate's wins": Trap(decoys, nothing),
        # Until it comes, a late answer is a skip. Afterwards the verdict is that of the first row.
        "30% of the rival's wins are late": Trap(duel, rows < 62),
        "10% of the rival's wins are skipped": Trap(duel, rows < 21),
        "ten attempts": Trap(duel, nothing, attempts=10),
    }


def attempt_on(
    predictions: np.ndarray, labels: np.ndarray, candidate: int, tolerance: int, level: float
) -> Attempt:
    gains = MeanEvidence(Accuracy(), predictions, labels).gains(candidate)
    return Attempt(gains, tolerance, Accuracy.resolution, level)


def wrongly_confirmed(trap: Trap, runs: int) -> float:
    """The share of runs that confirm model 0 at any time, looking after every label."""
    labels, fooled = np.where(trap.skipped, MISSING, 0), np.zeros(runs, bool)
    for attempt in range(1, trap.attempts + 1):
        fixed = attempt_on(trap.predictions, labels, 0, TOLERANCE, attempt_level(DELTA, attempt))
        play = functools.partial(run_to_end, fixed, np.ones(len(labels), bool))
        fooled |= np.asarray(jax.vmap(play)(jax.random.split(jax.random.key(attempt), runs))[0])
    return float(fooled.mean())


def misleading_pools(study: Study) -> None:
    runs = 20 * study.realisations
    cells = [
        Cell(name, "wrongly confirmed %", 100 * wrongly_confirmed(trap, runs), source="simulated")
        for name, trap in traps().items()
    ]
    title = f"Confirmation at δ = {DELTA} on simulated pools built to mislead, {runs:,} runs each"
    write_table(study.folder / "misleading_pools", title, cells)


def confirmation_cost(study: Study) -> None:
    """Confirms the true best model of all of PACS, after Bayes Picker has had 300 labels."""
    data, runs = collection("pacs"), 2 * study.realisations
    labels, predictions = require_labels(data), data.predictions
    best = (data.predictions == labels[:, None]).sum(axis=0).argmax()
    whole = {"pool_size": data.num_items, "budget": 300, "trace": True, "realisations": 10}
    picks = study.run(data, [bayes_picker()], None, **whole).runs["bayes_picker"].picks
    assert picks is not None

    def play(run: int, batch: int, skipped: float) -> tuple[jax.Array, jax.Array]:
        drawable = ~np.isin(np.arange(data.num_items), picks[run % len(picks)])
        skips = drawable & (np.random.default_rng(run).random(data.num_items) < skipped)
        answers, level = np.where(skips, MISSING, labels), attempt_level(DELTA, 1)
        attempt = attempt_on(predictions, answers, best, data.num_items // 200, level)
        return run_to_end(attempt, drawable, jax.random.key(run), batch)

    cells = []
    for name, how in {"singly": (1, 0), "by 50": (50, 0), "singly, 5% skipped": (1, 0.05)}.items():
        holds, spent = np.transpose([play(run, *how) for run in range(runs)])
        cells += [
            cell(data, name, spent.mean()),
            cell(data, f"{name}: holds %", 100 * holds.mean()),
        ]
    write_table(study.folder / "confirmation", "Labels to confirm, within 0.5 points", cells)
