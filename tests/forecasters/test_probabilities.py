"""What the forecasters make of probabilities, and of more classes than they list."""

import dataclasses

import numpy as np
import pytest
from scipy import special

import jaxsel
from jaxsel.forecasters.patterns import find_patterns
from jaxsel.kinds.classes.class_averages import MacroF1
from jaxsel.kinds.classes.forecaster import ClassForecaster
from tests.helpers import simulated


def scored(items=200, models=5, classes=4):
    """Simulated models that see the true logits through noise. Model 0 sees them best."""
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((items, classes))
    noise = rng.standard_normal((items, models, classes)) * np.linspace(0.3, 3, models)[:, None]
    probabilities = special.softmax(logits[:, None] + noise, axis=2)
    return dataclasses.replace(
        simulated(items=items, models=models, classes=classes),
        class_names=tuple(map(str, range(classes))),
        predictions=probabilities.argmax(axis=2).astype(np.int16),
        labels=(logits + rng.gumbel(size=logits.shape)).argmax(axis=1).astype(np.int16),
        probabilities=probabilities,
    )


def raised(collection, model, power):
    probabilities = collection.probabilities.copy()
    probabilities[:, model] = special.softmax(power * np.log(probabilities[:, model]), axis=1)
    return dataclasses.replace(collection, probabilities=probabilities)


def pool_of(collection):
    return collection.pool(extras=["probabilities"])


@pytest.mark.parametrize(("mild", "extreme"), [(3, 6), (1 / 3, 1 / 6)])
def test_how_sharp_or_flat_an_outlying_model_is_changes_nothing(mild, extreme):
    one, other = (find_patterns(pool_of(raised(scored(), 1, power))) for power in (mild, extreme))
    np.testing.assert_allclose(one.log_probabilities, other.log_probabilities, atol=0.02)


def test_scores_of_exactly_zero_and_one_or_all_equal_give_finite_features():
    collection = scored()
    collection.probabilities[:, 0] = np.eye(4)[collection.predictions[:, 0]]
    collection.probabilities[:, 1] = 0.25
    assert np.isfinite(find_patterns(pool_of(collection)).log_probabilities).all()


@pytest.mark.parametrize("classes", [2, 40])
def test_an_items_outcomes_share_all_of_its_probability(classes):
    pool = pool_of(scored(classes=classes))
    for patterns in (find_patterns(pool), ClassForecaster(MacroF1(classes)).prepare(pool).patterns):
        chances = np.exp(patterns.log_probabilities[:, :, 0]) * patterns.possible
        np.testing.assert_allclose(chances.sum(axis=1), 1, atol=1e-3)


def test_the_class_that_stands_for_the_unlisted_has_no_vote_and_is_any_of_them():
    collection = simulated(items=600, models=30, classes=40)
    patterns = ClassForecaster(MacroF1(40)).prepare(collection.pool()).patterns
    assert patterns.outcomes.max() < patterns.classes.shape[1] - 1
    assert not patterns.shares[:, -1].any()
    assert np.bincount(patterns.classes[:, -1]).max() < 3 * 600 / 40


def test_without_probabilities_bayes_picker_asks_for_none():
    """A strategy that uses them must have the memory for items × models × classes."""
    assert not jaxsel.bayes_picker().uses


@pytest.mark.slow
def test_a_saturated_bad_model_does_not_mislead_among_many_classes():
    collection = raised(scored(items=600, classes=20), model=4, power=30)
    settings = {"realisations": 20, "pool_size": 200, "budget": 100, "tolerance": 0.5}
    (row,) = jaxsel.simulate(collection, "bayes_picker", **settings).summary()
    assert row["stop_share"] > 0.5
    assert row["stop_correct"] >= 0.9
    assert row["regret_100"] < 30


@pytest.mark.slow
def test_auc_finds_a_model_that_ranks_well_with_scores_that_hardly_vary():
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.2
    shared, own = rng.normal(size=(2000, 1)), rng.normal(size=(2000, 5))
    logits = 1.1 * labels[:, None] + 0.9 * shared + 0.4 * own - 1
    logits[:, 0] = 0.002 * np.exp(1.5 * (1.3 * labels + own[:, 0])) - 1
    scores = 1 / (1 + np.exp(-logits))
    arrays = {"labels": 1 * labels, "class_names": ["0", "1"]}
    collection = jaxsel.load(arrays | {"probabilities": np.stack([1 - scores, scores], 2)})
    settings = {"metric": "roc_auc", "tolerance": 1, "realisations": 30, "budget": 500}
    result = jaxsel.simulate(collection, "bayes_picker", **settings)
    assert (result.model_gaps[:, 0] == 0).mean() > 0.9
    assert result.summary()[0]["stop_correct"] >= 0.9
