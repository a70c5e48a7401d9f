import numpy as np
import pytest
from scipy import stats
from statsmodels.stats import inter_rater

import jaxsel
from experiments.published import THESIS
from jaxsel.data.simulated import generate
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
