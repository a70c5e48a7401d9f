import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special

import jaxsel
from jaxsel.forecasters import label_model
from jaxsel.forecasters.patterns import find_patterns
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.kinds.classes.vote_forecaster import MAX_CONTENDERS, VoteForecaster
from tests.helpers import simulated, simulated_arrays, trace

bayes_picker = jaxsel.bayes_picker()
refit = jax.jit(bayes_picker.refit)


def fitted(collection, labelled):
    patterns = jax.device_put(find_patterns(collection.pool()))
    state = bayes_picker.init(patterns, {}, None)
    for item in labelled:
        state = bayes_picker.update(patterns, {}, state, item, collection.labels[item])
    return patterns, refit(patterns, {}, state)


def test_the_weights_and_totals_are_those_of_the_model_written_out():
    collection, assumed = simulated(items=80, models=4, classes=3), label_model.Assumptions()
    predictions, labels, alpha = collection.predictions, collection.labels, assumed.concentration

    def outcomes(row):
        """Features, and the outcome of each class."""
        voted = sorted(set(row))
        features = [[*(row == c), np.mean(row == c), 0, *np.eye(3)[c]] for c in voted]
        features += [[0, 0, 0, 0, 0, 1, 0, 0, 0]] * (len(voted) < 3)
        return np.array(features), [voted.index(c) if c in voted else len(voted) for c in range(3)]

    table = []
    for row in np.unique(predictions, axis=0):
        x, outcome_of = outcomes(row)
        same = (predictions == row).all(axis=1)
        counts = np.bincount([outcome_of[y] for y in labels[:30][same[:30]]], minlength=len(x))
        table.append((x, counts, same[30:].sum()))
    mean = np.r_[np.zeros(4), assumed.share_mean, assumed.none_mean, np.zeros(3)]
    spread = np.repeat(
        [assumed.model_spread / 2, assumed.share_spread, assumed.none_spread, assumed.class_spread],
        [4, 1, 1, 3],
    )

    def loss(w):
        fits = [
            (alpha + 1) / (alpha + c.sum()) * c @ special.log_softmax(x @ w) for x, c, _ in table
        ]
        return np.sum(((w - mean) / spread) ** 2) / 2 - sum(fits)

    weights = optimize.minimize(loss, mean).x
    steps = 1e-3 * np.eye(9)
    slopes = [optimize.approx_fprime(weights + step, loss, 1e-6) for step in (*steps, *-steps)]
    covariance = np.linalg.inv(np.subtract(slopes[:9], slopes[9:]) / 2e-3)
    totals = (predictions == labels[:, None])[:30].sum(axis=0).astype(float)
    for x, counts, left in table:
        first = np.argmax(x @ weights)
        rest = np.delete(x, first, axis=0)
        log_odds = x[first] - special.softmax(rest @ weights) @ rest
        variance = log_odds @ covariance @ log_odds
        q = special.softmax(x @ weights / np.sqrt(1 + np.pi * variance / 8))
        totals += left * (alpha * q + counts) / (alpha + counts.sum()) @ x[:, :4]

    _, state = fitted(collection, range(30))
    np.testing.assert_allclose(state.forecast.fit.posterior.weights, weights, atol=0.02)
    np.testing.assert_allclose(state.forecast.totals, totals, atol=0.1)


def test_between_fits_the_totals_move_as_a_new_fit_would_move_them():
    collection = simulated(items=80, models=4, classes=3)
    patterns, before = fitted(collection, range(30))
    moves = []
    for item in range(30, 80):
        after = bayes_picker.update(patterns, {}, before, item, collection.labels[item])
        anew = refit(patterns, {}, after._replace(decision=expired(after.decision)))
        moves.append([state.forecast.totals - before.forecast.totals for state in (after, anew)])
    followed, refitted = np.swapaxes(moves, 0, 1)
    assert np.linalg.norm(followed - refitted) < 0.25 * np.linalg.norm(refitted)


def expired(decision):
    return decision._replace(labels=jnp.float32(-jnp.inf))


def test_the_finalists_covariance_is_that_of_a_pass_over_the_pool():
    patterns, state = fitted(simulated(items=80, models=4, classes=3), range(30))
    forecaster, decision = VoteForecaster(Accuracy()), state.decision
    survey = jax.jit(forecaster.survey)(patterns, {}, state.forecast, decision.finalists)
    expected = forecaster.inflation(patterns, {}) * survey.spread.covariances[decision.finalists]
    np.testing.assert_allclose(decision.covariance, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.slow
def test_a_model_that_is_level_with_the_leader_has_a_chance_of_being_best():
    arrays = simulated_arrays(items=300, models=40)
    arrays["predictions"][:, :2] = arrays["labels"][:, None]
    arrays["predictions"][[0, 1], [0, 1]] = (arrays["labels"][:2] + 1) % 4
    patterns, state = fitted(jaxsel.load(arrays), range(100))
    assert min(bayes_picker.belief(patterns, {}, state, 0).best[:2]) > 0.95


def test_with_every_label_it_is_exact_and_sure():
    collection = simulated(items=80, models=4, classes=3)
    hits = (collection.predictions == collection.labels[:, None]).sum(axis=0)
    patterns, state = fitted(collection, range(80))
    tolerance = hits.max() - np.sort(hits)[-2]
    belief = bayes_picker.belief(patterns, {}, state, jnp.int32(tolerance))
    np.testing.assert_allclose(belief.regret, hits.max() - hits, atol=1e-3)
    np.testing.assert_array_equal(belief.best, hits == hits.max())
    np.testing.assert_array_equal(belief.within, hits >= hits.max() - tolerance)


@pytest.mark.slow
def test_copies_of_a_model_change_nothing():
    plain = bayes_picker.belief(*_with_params(fitted(simulated(), range(10))), 0)
    copied = bayes_picker.belief(*_with_params(fitted(simulated(duplicates=2), range(10))), 0)
    np.testing.assert_allclose(copied.regret, np.r_[plain.regret, plain.regret[:2]], atol=0.1)


def _with_params(found):
    return found[0], {}, found[1]


@pytest.mark.slow
def test_it_finds_a_best_model_that_the_others_outvote_among_many():
    arrays = simulated_arrays(items=300, models=MAX_CONTENDERS + 12)
    fooled = np.random.default_rng(0).random(arrays["predictions"][:100].shape) < 0.7
    lure = (arrays["labels"][:100, None] + 1) % 4
    arrays["predictions"][:100] = np.where(fooled, lure, arrays["predictions"][:100])
    arrays["predictions"][:, -1] = arrays["labels"]
    runs = trace(jaxsel.load(arrays), "bayes_picker", budget=120)
    assert runs.recommended[0, 0, -1] == MAX_CONTENDERS + 11
    assert runs.confidence[0, 0, -1] > 0.95


@pytest.mark.slow
def test_a_batch_does_not_pile_onto_copies_of_the_best_item():
    arrays = simulated_arrays(items=200)
    (first,) = trace(jaxsel.load(arrays), "bayes_picker", budget=1).picks[0, 0]
    arrays["predictions"][100:] = arrays["predictions"][first]
    picks = trace(jaxsel.load(arrays), "bayes_picker", budget=30, batch=30).picks[0, 0]
    assert len(np.unique(arrays["predictions"][picks], axis=0)) >= 10


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["emotion", "domain_drift"])
def test_on_real_data_it_beats_model_picker_and_stops_rightly(real, name):
    strategies = ["bayes_picker", "model_picker"]
    ours, theirs = jaxsel.simulate(real(name), strategies, epsilon=0.43).summary()
    assert ours["regret_100"] < 0.6 * theirs["regret_100"]
    assert ours["stop_share"] == 1
    assert ours["stop_labels"] <= min(200, 1.1 * theirs["labels_to_stay_90"])
    assert ours["stop_correct"] >= 0.9


@pytest.mark.heavy
def test_learning_labels_in_a_loop_never_copies_the_counts_of_all_patterns():
    collection = simulated(items=500, models=8, classes=4)
    patterns, labels = jax.device_put((find_patterns(collection.pool()), collection.labels))

    def learn(patterns, labels, count):
        def step(item, state):
            return bayes_picker.update(patterns, {}, state, item, labels[item])

        return jax.lax.fori_loop(0, count, step, bayes_picker.init(patterns, {}, None))

    program = jax.jit(learn).lower(patterns, labels, 3).compile().as_text()
    counts = "= f32[{},{}]".format(*patterns.shares.shape)
    steps = [line for line in program.splitlines() if counts in line]
    assert steps
    assert not [line for line in steps if " copy(" in line]
