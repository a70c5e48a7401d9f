import decimal

import jax
import numpy as np
import pytest
from scipy.special import xlogy

import jaxsel
from jaxsel.strategies.model_picker import model_picker
from tests.helpers import disagreeing, simulated, trace


def entropy(p):
    return -xlogy(p, p).sum(axis=-1)


def expected_entropies(predictions, posterior, gamma, num_classes):
    """Algorithm 1's inner loop, as printed."""
    total = np.zeros(len(predictions))
    for label in range(num_classes):
        updated = posterior * gamma ** (predictions == label)
        total += entropy(updated / updated.sum(axis=1, keepdims=True)) / num_classes
    return total


@pytest.mark.parametrize(
    "problem",
    [
        {"classes": 1, "models": 5, "missing": 0.3},
        {"classes": 2, "models": 2},
        {"classes": 2, "models": 9, "duplicates": 3, "items": 150},
        {"classes": 3, "models": 3, "items": 300},
        {"classes": 10, "models": 40, "missing": 0.1, "duplicates": 5},
        {"classes": 1000, "models": 12, "items": 25},
        {"classes": 40, "models": 400, "items": 15},
    ],
    ids=str,
)
def test_every_pick_has_the_least_expected_entropy(problem):
    collection = simulated(seed=problem["models"], **problem)
    predictions, classes = collection.predictions, collection.num_classes
    grid = [0.05, 0.34, 0.43, 0.49]
    runs = trace(collection, "model_picker", epsilon=grid)

    for epsilon, picks, records in zip(grid, runs.picks[0], runs.records[0], strict=True):
        gamma = (1 - epsilon) / epsilon
        posterior = np.full(collection.num_models, 1 / collection.num_models)
        unlabelled = sorted(disagreeing(predictions))
        for item, recorded in zip(picks[picks >= 0], records, strict=False):
            np.testing.assert_allclose(recorded, posterior, rtol=1e-3, atol=1e-30)
            values = expected_entropies(predictions[unlabelled], posterior, gamma, classes)
            now = entropy(posterior)
            rounding = 5e-6 * (now / classes + abs(values.min() - now)) + 1e-14
            assert values[unlabelled.index(item)] <= values.min() + rounding
            unlabelled.remove(item)
            posterior = posterior * gamma ** (predictions[item] == collection.labels[item])
            posterior /= posterior.sum()
        assert not unlabelled


@pytest.mark.parametrize("lead", [20, 80, 150, 600])
def test_a_saturated_posterior_ranks_items_as_exact_arithmetic_does(lead):
    """Float64 itself gives out here, so the reference has hundreds of digits."""
    collection = simulated(seed=1, items=12, models=5, classes=3)
    hits = np.array([3, lead + 4, 4, 0, 2])
    strategy = model_picker(0.34)
    pool = collection.pool()
    pool = pool.take(strategy.arrange(pool))
    votes = strategy.expand(jax.device_put(strategy.prepare(pool)))
    scores = strategy.score(votes, {"epsilon": np.float32(0.34)}, hits)

    def exact_entropy(counts):
        weights = [(decimal.Decimal(66) / 34) ** int(count) for count in counts]
        return -sum(w / sum(weights) * (w / sum(weights)).ln() for w in weights)

    with decimal.localcontext(prec=40 + lead // 3):
        now = exact_entropy(hits)
        gains = [
            sum(now - exact_entropy(hits + (row == label)) for label in range(3)) / now
            for row in pool.predictions
        ]
    gains = np.array(gains, float)
    assert np.ptp(gains) > 0.1
    np.testing.assert_allclose(scores / abs(scores).max(), gains / abs(gains).max(), atol=0.01)
    assert gains[np.argmax(scores)] == gains.max()


@pytest.mark.parametrize("epsilon", [0, 0.5, -0.1, 43, float("nan"), "0.4", [], [0.4, True]])
def test_epsilon_outside_its_range_is_refused(epsilon):
    with pytest.raises(jaxsel.InputError, match="epsilon must"):
        model_picker(epsilon)


@pytest.mark.heavy
@pytest.mark.parametrize(("name", "low", "high"), [("pacs", 120, 138), ("emotion", 58, 76)])
def test_labels_to_90_match_the_thesis(real, name, low, high):
    result = jaxsel.simulate(real(name), "model_picker", epsilon=0.42, realisations=1000)
    assert low <= result.summary()[0]["labels_to_90"] <= high


@pytest.mark.heavy
def test_domain_drift_is_as_hard_as_in_exact_arithmetic(real):
    result = jaxsel.simulate(
        real("domain_drift"), "model_picker", epsilon=0.34, realisations=1000, budget=200
    )
    assert 0.69 <= result.curves()[0]["success"][-1] <= 0.79


def test_it_stops_by_itself_where_no_item_lowers_the_entropy():
    collection = simulated(items=150, models=8)
    result = jaxsel.simulate(collection, "model_picker", epsilon=0.4, realisations=1, own_stop=True)
    runs = result.runs["model_picker"]
    posterior, unlabelled = np.full(8, 1 / 8), sorted(disagreeing(collection.predictions))
    labels = 0
    while (
        expected_entropies(collection.predictions[unlabelled], posterior, 1.5, 4)
        < entropy(posterior)
    ).any():
        item = runs.picks[0, 0, labels]
        posterior = posterior * 1.5 ** (collection.predictions[item] == collection.labels[item])
        posterior /= posterior.sum()
        unlabelled.remove(item)
        labels += 1
    (row,) = result.summary()
    assert 0 < labels == row["own_stop_labels"] < 140
    assert row["own_stop_correct"] == (result.gaps("model_picker")[0, labels - 1] == 0)
