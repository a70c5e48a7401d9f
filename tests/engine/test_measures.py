import numpy as np
import pytest
from scipy.stats import binomtest, mstats

from jaxsel.engine.protocol import Protocol
from jaxsel.engine.results import measures


def gaps_with_failures(failures):
    """Ten realisations, of which so many are two points off after each label."""
    return 2.0 * (np.arange(10)[:, None] < np.array(failures))


def test_reaching_90_differs_from_staying_there():
    summary = measures.summarise(gaps_with_failures([5, 1, 2, 1, 0]))
    assert (summary["labels_to_90"], summary["labels_to_stay_90"]) == (2, 4)
    assert summary["regret_100"] == pytest.approx(1.8)


def test_never_is_left_empty():
    summary = measures.summarise(gaps_with_failures([9, 9]))
    assert summary["labels_to_90"] is summary["labels_to_90_high"] is None


@pytest.mark.parametrize("size", [20, 100])
def test_the_intervals_cover_at_their_stated_rate(size):
    """Each simulated run is a point off until a label between 1 and 100, so the truth is known."""
    rng, labels = np.random.default_rng(0), np.arange(1, 101)
    truth = {"success": labels / 100, "gap_90": np.minimum((1 - labels / 100) / 0.9, 1)}
    covered = {"labels_to_90": [], "success": [], "gap_90": []}
    for _ in range(400):
        gaps = 1.0 * (labels < rng.integers(1, 101, (size, 1)))
        summary, curves = measures.summarise(gaps), measures.curves(gaps)
        high = summary["labels_to_90_high"] or np.inf
        covered["labels_to_90"].append(summary["labels_to_90_low"] <= 90 <= high)
        for key, values in truth.items():
            covered[key].append(
                (curves[f"{key}_low"] <= values) & (values <= curves[f"{key}_high"])
            )
    assert 0.94 <= np.mean(covered["labels_to_90"]) < 1
    for key in truth:
        by_labels = np.mean(covered[key], axis=0)
        assert by_labels.mean() >= 0.95
        assert by_labels.min() >= 0.95 - 3 * np.sqrt(0.95 * 0.05 / 400)


def test_curves_agree_with_scipy():
    gaps = np.random.default_rng(0).poisson(1.5, (20_000, 1)).astype(float)
    curves = {key: values[0] for key, values in measures.curves(gaps).items()}
    band = binomtest((gaps == 0).sum(), 20_000).proportion_ci(method="wilsoncc")
    assert (curves["success_low"], curves["success_high"]) == pytest.approx(band)
    assert curves["gap_90"] == pytest.approx(mstats.trimmed_mean(gaps, (0.1, 0)))
    error = float(mstats.trimmed_stde(gaps, (0.1, 0)))
    assert curves["gap_90"] - curves["gap_90_low"] == pytest.approx(1.96 * error, rel=0.01)


def test_a_run_is_judged_at_its_first_stop():
    confidence = np.array([[0.1, 0.96, 0.2], [0.1, 0.2, 0.99], [0.1, 0.2, 0.3]])
    gaps = np.array([[3, 0.6, 0], [3, 3, 0.5], [0, 0, 0]])
    stops = measures.stopping(gaps, confidence, Protocol(pool_size=9, budget=2, tolerance=0.5))
    assert stops == pytest.approx({"stop_share": 2 / 3, "stop_labels": 5 / 3, "stop_correct": 0.5})


@pytest.mark.parametrize(
    ("stays_from", "final_success", "best"),
    [
        ([399, None], [0.9, 0.4], 0),  # "never" is no near tie, however late the other stays
        ([124, 126, 127], [1, 1, 1], 1),
        ([None, None, None], [0.5, 0.8, 0.15], 1),
    ],
)
def test_the_best_of_a_grid(stays_from, final_success, best):
    epsilons = [0.42, 0.45, 0.48][: len(stays_from)]
    assert measures.best_of_grid(stays_from, epsilons, final_success) == best
