"""The recipes of docs/development.md for a new metric, forecaster or strategy."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss

import jaxsel
from jaxsel.core.metric import MeanMetric, Metric, Statistic
from jaxsel.data.pool import MISSING
from jaxsel.forecasters.contract import Comparison, Contenders, Forecaster
from jaxsel.forecasters.patterns import find_patterns
from jaxsel.kinds.classes.kind import CLASSES
from jaxsel.kinds.kind import Forecasting
from jaxsel.kinds.numbers.kind import NUMBERS
from jaxsel.kinds.registry import KINDS, METRICS
from jaxsel.strategies.registry import STRATEGIES
from tests.helpers import command, simulated

COLLECTION = simulated(items=40, models=4)


class Nearness(MeanMetric):
    """For classes whose names are in order: the share of predictions that are at most one off."""

    name = "nearness"
    resolution = 1

    def scores(self, outputs, labels):
        return 1 * ((abs(outputs - labels) <= 1) & (outputs != MISSING))

    def gain_bounds(self, ours, theirs):
        return -1 * (ours != theirs), 1 * (ours != theirs)


class Shrug(Forecaster):
    """It expects nothing of the missing labels. Its state is each model's score, and a count."""

    @classmethod
    def serves(cls, metric):
        return isinstance(metric, Nearness)

    def prepare(self, pool):
        return find_patterns(pool)

    def init(self, data, params):
        return jnp.zeros(data.twin.size), data.sizes.sum()

    def update(self, data, state, item, label):
        scores = self.metric.scores(data.predictions[data.pattern_of[item]], label)
        return state[0] + scores, state[1] - 1

    def reserve(self, data, state, item):
        return state

    def fit(self, data, params, state):
        return state, Contenders(jnp.arange(4), state[0].argmax(), jnp.full(4, state[1]))

    def means(self, state):
        return state[0]

    def compare(self, data, params, state, finalists):
        return Comparison(state[1] * jnp.diag(jnp.arange(4) > 0), jnp.ones((4, data.sizes.size)))

    def survey(self, data, params, state, finalists):
        raise AssertionError("four models are all finalists")

    def sampling(self, data, state, models, finalists):
        raise AssertionError("a simulation of the pool needs none")

    def inflation(self, data, params):
        return 1.0


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(METRICS, "nearness", Nearness)
    monkeypatch.setitem(KINDS, "nearness", CLASSES)


def test_a_new_metric_is_simulated_with_both_guarantees():
    result = jaxsel.simulate(COLLECTION, "random", metric="nearness", realisations=1, confirm=True)
    misses = (np.abs(COLLECTION.predictions - COLLECTION.labels[:, None]) > 1).mean(axis=0)
    np.testing.assert_allclose(result.model_gaps[0], 100 * (misses - misses.min()))
    assert result.runs["random"].confirmed[0, 0] == misses.argmin()
    assert result.summary()[0]["certain_share"] == 1


def test_a_plain_number_may_be_counted_by_class():
    class Support(Metric):
        def statistics(self, outputs, labels):
            return {"items": Statistic(1, of_class=labels)}

        def value(self, totals):
            return totals["items"][:, 0]

    metric = Support(num_classes=3)
    totals = metric.add(metric.empty_totals((2,), int), np.array([0, 1]), np.array(2))
    assert totals["items"].tolist() == [[0, 0, 1]] * 2


class Pinball(MeanMetric):
    """The loss of a forecast of the 90th percentile."""

    name = "pinball"
    reads_numbers = is_loss = ignores_units = True

    def scores(self, outputs, labels):
        return -(abs(labels - outputs) + 0.8 * (labels - outputs)) / 2

    def gain_bounds(self, ours, theirs):
        return -0.9 * abs(ours - theirs), 0.9 * abs(ours - theirs)


def test_a_new_metric_on_numbers_goes_from_a_file_to_a_verdict(monkeypatch, tmp_path):
    monkeypatch.setitem(METRICS, "pinball", Pinball)
    monkeypatch.setitem(KINDS, "pinball", NUMBERS)
    truth = np.random.default_rng(0).normal(50, 5, 30).round(2)
    said = {"low": truth - 1.25, "high": truth + 2.5}  # the mean absolute error prefers low
    table = pd.DataFrame(said | {"label": truth})
    table.to_csv(tmp_path / "a.csv", index_label="item_id")
    command("start", tmp_path / "a.csv", "--metric", "pinball", "--into", tmp_path / "pick")
    status = jaxsel.Selection(tmp_path / "pick").status()
    assert (status.best, status.level) == ("high", "certain")
    assert status.value.estimate == pytest.approx(mean_pinball_loss(truth, said["high"], alpha=0.9))


def test_a_new_built_in_strategy_is_known_by_its_name(monkeypatch):
    def last_first():
        return dataclasses.replace(
            jaxsel.random(), name="last_first", prepare=lambda pool: np.arange(len(pool.groups))
        )

    monkeypatch.setitem(STRATEGIES, "last_first", last_first)
    scores = (
        jaxsel.simulate(COLLECTION, "last_first", realisations=1, trace=True)
        .runs["last_first"]
        .scores
    )
    assert np.diff(scores[0, 0, :10]).tolist() == [-1] * 9


def test_a_new_forecaster_gives_bayes_picker_its_belief(monkeypatch):
    monkeypatch.setitem(
        KINDS,
        "nearness",
        dataclasses.replace(CLASSES, forecasting=Forecasting(forecasters=lambda: [Shrug])),
    )
    result = jaxsel.simulate(COLLECTION, "bayes_picker", metric="nearness", realisations=1)
    confidence = result.runs["bayes_picker"].confidence[0, 0]
    assert confidence[0] < 0.5
    assert (confidence[-1], result.gaps("bayes_picker")[0, -1]) == (1, 0)


def test_a_recommendation_that_does_not_fit_the_metric_is_left_out_aloud():
    last_model = jaxsel.Strategy(
        name="stubborn",
        prepare=lambda pool: pool.groups,
        order=lambda groups, params, key: groups[:, 0],
        recommend=lambda groups, params, state: jnp.arange(4.0),
    )
    with pytest.warns(UserWarning, match="recommendation of stubborn is about accuracy"):
        result = jaxsel.simulate(COLLECTION, last_model, metric="nearness", realisations=1)
    assert result.gaps("stubborn")[0, -1] == 0 < result.model_gaps[0, 3]
