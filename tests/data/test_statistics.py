import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import inter_rater

import jaxsel
from experiments.published import THESIS
from jaxsel.data.simulated import Recipe, generate
from jaxsel.data.stand_ins import STAND_INS
from jaxsel.data.statistics import majority_vote
from tests.helpers import simulated


def test_kappa_agrees_with_statsmodels():
    collection = simulated(missing=0.1)
    table, _ = inter_rater.aggregate_raters(collection.predictions)
    assert jaxsel.describe(collection).kappa == pytest.approx(inter_rater.fleiss_kappa(table))


def test_the_majority_is_scipys_mode():
    collection = simulated(items=200)
    expected = stats.mode(collection.predictions, axis=1).mode
    np.testing.assert_array_equal(majority_vote(collection.pool()), expected)


def test_pacs_has_its_published_statistics(real):
    statistics = jaxsel.describe(real("pacs"))
    assert statistics.disagreeing_items == 5260
    assert statistics.majority_accuracy == pytest.approx(0.934, abs=0.001)


@pytest.mark.parametrize("name", STAND_INS)
def test_a_stand_in_resembles_the_collection_in_the_thesis(name):
    collection, thesis = generate(name, STAND_INS[name]), THESIS[name]
    statistics = jaxsel.describe(collection)
    ours = [
        statistics.accuracies.min(),
        statistics.accuracies.max(),
        statistics.disagreeing_items / collection.num_items,
        statistics.majority_accuracy,
    ]
    published = [thesis.worst, thesis.best, thesis.disagreeing, thesis.oracle_accuracy[0]]
    assert 100 * np.array(ours) == pytest.approx(published, abs=2)
    assert "simulated" in repr(collection)

    assert majority_finds_best(collection) == pytest.approx(thesis.oracle_finds_best[0], abs=8)
    if collection.num_classes >= 10:  # fewer would make runs faster than on the real data
        pool = collection.pool(np.arange(2000))
        distinct = np.count_nonzero(pool.group_sizes[pool.disagreeing], axis=1).mean()
        assert distinct >= (4 if collection.num_classes == 10 else 5)


@pytest.mark.parametrize("name", ["pacs", "emotion", "domain_drift"])
def test_the_majority_misses_the_best_real_model_as_in_the_thesis(real, name):
    published = THESIS[name].oracle_finds_best[0]
    assert majority_finds_best(real(name)) == pytest.approx(published, abs=5)


def majority_finds_best(collection):
    """Table 4.4's N-V: in what percentage of pools the votes and the labels have one winner."""
    rng, majority, same = np.random.default_rng(0), majority_vote(collection.pool()), []
    hits = [collection.predictions == labels[:, None] for labels in (collection.labels, majority)]
    for _ in range(300):
        items = rng.choice(collection.num_items, 1000, replace=False)
        truly, by_votes = (each[items].sum(axis=0, dtype=np.int16).argmax() for each in hits)
        same.append(truly == by_votes)
    return 100 * np.mean(same)


def test_a_recipe_without_herding_gives_the_data_that_it_always_gave():
    recipe = Recipe(500, 12, 4, (0.74, 0.8, 0.84, 0.87), (0.92, 0.9), 0.6, 0.6, 0.2, 90, 0.4, 3)
    assert generate("old", recipe).sha256.startswith("04e754e959026aa7")
