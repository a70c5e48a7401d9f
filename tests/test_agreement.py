"""The accelerator benchmark tells near-ties from real disagreements."""

import dataclasses

import numpy as np
import pytest

from jaxsel import Protocol, Result, Runs
from scripts import agreement

POOLS, BUDGET = 20, 30


def result():
    rng = np.random.default_rng(0)
    runs = Runs(
        strategy="any",
        variants=[{}],
        recommended=rng.integers(3, size=(POOLS, 1, BUDGET + 1)),
        confidence=np.tile(np.linspace(0, 0.9, BUDGET + 1), (POOLS, 1, 1)),
        spent=np.ones((POOLS, 1, BUDGET + 1)),
        picks=np.tile(np.arange(BUDGET), (POOLS, 1, 1)),
        scores=rng.uniform(1, 2, (POOLS, 1, BUDGET)),
        compile_seconds=0,
        run_seconds=0,
    )
    return Result(
        dataset="any",
        source="simulated",
        sha256="",
        protocol=Protocol(realisations=POOLS, pool_size=BUDGET, budget=BUDGET),
        model_gaps=np.tile([0.0, 1.0, 2.0], (POOLS, 1)),
        runs={"any": runs},
    )


def parted(pools, step, score_error=1e-6):
    """In these pools another item was picked at that step, and all went differently from then."""
    changed = result()
    runs = changed.runs["any"]
    runs.picks[pools, :, step:] += 100
    runs.scores[pools, :, step] *= 1 + score_error
    runs.scores[pools, :, step + 1 :] = 7
    runs.recommended[pools, :, step + 1 :] = 2
    return changed


def altered(field, value):
    changed = result()
    getattr(changed.runs["any"], field)[4, 0, -1] = value
    return changed


def test_a_near_tie_is_reported_and_excuses_its_own_run_alone():
    traced = agreement.of_traces(parted([3], 10), result(), has_exact_leader=True)
    assert (traced.faults, np.flatnonzero(traced.near_ties).tolist()) == ([], [3])
    assert traced.picks == (POOLS - 1) * BUDGET + 11
    assert "regret_100" in agreement.differing_figures(parted([3], 10), result())
    assert not agreement.of_curves(parted([3], 10), result(), traced).faults
    assert "2 runs differ" in agreement.of_curves(parted([3, 4, 5], 10), result(), traced).faults[0]


def test_the_order_within_a_round_of_grades_is_no_difference():
    protocol = dataclasses.replace(result().protocol, metric="grade")  # rounds of three
    ours, theirs = (dataclasses.replace(result(), protocol=protocol) for _ in range(2))
    ours.runs["any"].picks[0, 0, :3] = 2, 1, 0
    ours.runs["any"].picks[1, 0, 2:4] = 3, 2
    assert np.flatnonzero(agreement.of_traces(ours, theirs, False).near_ties).tolist() == [1]


@pytest.mark.parametrize(
    ("ours", "fault"),
    [
        (parted([3], 10, score_error=3e-3), "scores differ"),
        (parted(slice(None), 10), "too many"),
        (altered("scores", np.nan), "scores differ"),
        (altered("recommended", (result().runs["any"].recommended[4, 0, -1] + 1) % 3), "another"),
        (altered("confidence", 0.8), "confidences differ"),
        (altered("spent", 2), "summaries differ in budget_cost"),
        (dataclasses.replace(result(), model_gaps=2 * result().model_gaps), "regret_100"),
    ],
)
def test_a_real_disagreement_is_a_fault(ours, fault):
    (found,) = agreement.of_traces(ours, result(), has_exact_leader=True).faults
    assert fault in found
