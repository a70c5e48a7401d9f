import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.special import expit

import jaxsel
from jaxsel.engine.checks import graded_collection
from jaxsel.engine.pools import Realisations
from jaxsel.kinds.grades import item_response
from jaxsel.kinds.grades.clues import Clues
from jaxsel.kinds.grades.sheet import Layout
from jaxsel.strategies import driver
from jaxsel.strategies.successive_rejects import phase_ends
from tests.helpers import python, rows, simulated, simulated_scores, trace

SCORES = np.random.default_rng(0).beta(np.linspace(3, 2, 6), 2, size=(50, 6))  # without ties


def graded(scores, **others):
    return jaxsel.load({"scores": scores, "scale": (0, 1), "source": "simulated"} | others)


def order_of_items(collection, pool=0):
    return Realisations(collection, jaxsel.Protocol.of(collection)).draw(pool).items


def test_successive_rejects_is_the_papers_algorithm():
    budget, (_, size) = 90, SCORES.shape
    runs = trace(graded(SCORES), "successive_rejects", realisations=6, budget=budget)
    log_bar = 0.5 + sum(1 / i for i in range(2, size + 1))
    for pool in range(6):
        order, alive, cells = order_of_items(graded(SCORES), pool), list(range(size)), set()
        for phase in range(1, size):
            seen = order[: math.ceil((budget - size) / log_bar / (size + 1 - phase))]
            cells |= {item * size + model for item in seen for model in alive}
            alive.remove(min(alive, key=SCORES[seen].mean(axis=0).__getitem__))
        assert set(runs.picks[pool, 0]) - {-1} == cells
        assert [runs.recommended[pool, 0, -1]] == alive


@pytest.mark.parametrize("budget", [80, 400, 700, 800])
def test_phases_that_run_out_of_items_pass_their_budget_on(budget):
    ends = phase_ends(num_items=40, num_models=20, budget=budget)
    assert ends.max() <= 40
    assert budget - 20 <= ends.sum() + ends[-1] <= budget


def test_ucb_e_takes_the_highest_bounds_round_by_round():
    runs, order = (
        trace(graded(SCORES), jaxsel.ucb_e(0.5), budget=60),
        order_of_items(graded(SCORES)),
    )
    counts = np.ones(6, int)
    for picks in runs.picks[0, 0, 6:].reshape(-1, 6):
        means, wanted = np.array([SCORES[order[:n], k].mean() for k, n in enumerate(counts)]), set()
        for _ in range(6):
            model = (means + np.sqrt(0.5 / counts)).argmax()
            wanted.add(order[counts[model]] * 6 + model)
            counts[model] += 1
        assert set(picks) == wanted


@pytest.mark.parametrize("name", ["uniform", "bayes_race"])
def test_equal_outputs_are_graded_once_and_all_grades_find_the_best(name):
    collection = graded_collection()
    runs, pool = trace(collection, name), collection.pool()
    wanted = pool.is_first & (pool.disagreeing[:, None] | (name == "uniform"))
    assert sorted(runs.picks[runs.picks >= 0]) == np.flatnonzero(wanted).tolist()
    assert runs.recommended[0, 0, -1] == collection.scores.sum(axis=0).argmax()
    assert runs.confidence is None or runs.confidence[0, 0, -1] == 1


@pytest.mark.parametrize("shared", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_forecast_is_that_of_the_model_written_out_in_full(shared):
    collection = graded_collection() if shared else graded(simulated_scores(items=40, levels=4) / 4)
    (size, models), first = collection.scores.shape, collection.predictions
    is_known = np.take_along_axis(np.random.default_rng(0).random(first.shape) < 0.5, first, axis=1)
    judge = np.take_along_axis(np.random.default_rng(1).random(first.shape), first, axis=1)
    collection = dataclasses.replace(collection, judge=(collection.scores + judge) / 2)
    layout, clues = Layout.of(collection.pool()), Clues.of(collection.pool())
    grades = jnp.where(is_known, collection.scores, jnp.nan).astype("float32")
    fit = item_response.Fit.prior(layout, clues)
    for _ in range(40):
        fit = item_response.improved(layout, clues, grades, fit)

    # A row for each distinct output, and a column for each ability, clue and ease.
    items, firsts = np.nonzero(collection.pool().is_first)
    members = 1.0 * (first[items] == firsts[:, None])
    shares, known = members / members.sum(axis=1, keepdims=True), clues.values[:, items, firsts].T
    design, effects = np.c_[shares, known, np.eye(size)[items]], np.r_[fit.effects, fit.eases[:, 0]]
    flattening = (1 + np.pi / 8 * np.asarray(fit.ease_variances)[items, 0]) ** -0.5
    means = expit(flattening * (design @ effects))
    slopes, seen = flattening * means * (1 - means), is_known[items, firsts]
    prior = np.diag(1 / np.r_[np.ones(models), clues.prior_variances, [fit.ease_spread] * size])
    centres = np.r_[np.zeros(models), clues.prior_weights, np.zeros(size)]
    prior[:models, :models] = (np.eye(models) - 1 / models) / fit.ability_spread + 1 / 4 / models**2
    errors = seen * (collection.scores[items, firsts] - means) / float(fit.dispersion)
    np.testing.assert_allclose(design.T @ errors, prior @ (effects - centres), atol=0.01)

    precision = prior + design.T * (seen * slopes / float(fit.dispersion)) @ design
    missing = members.T * (~seen * slopes)
    covariance = missing @ design @ np.linalg.inv(precision) @ design.T @ missing.T
    covariance += fit.dispersion * missing @ members
    found = item_response.forecast(layout, clues, grades, fit)
    totals = members.T @ np.where(seen, collection.scores[items, firsts], means)
    np.testing.assert_allclose(found.totals, totals, rtol=1e-4)
    np.testing.assert_allclose(found.covariance, covariance, rtol=0.02, atol=0.01)


@pytest.mark.heavy
def test_bayes_race_beats_uniform_and_its_stop_is_calibrated():
    collection = graded(simulated_scores(items=400, models=30))
    result = jaxsel.simulate(collection, ["bayes_race", "uniform"], budget=6000, tolerance=1)
    assert result.gaps("bayes_race")[:, 1200].mean() < 0.5 * result.gaps("uniform")[:, 1200].mean()
    assert result.summary()[0]["stop_share"] > 0.9
    assert result.summary()[0]["stop_correct"] >= 0.94


@pytest.mark.slow
def test_costs_save_money_and_prices_find_the_cheapest_good_model():
    scores = simulated_scores(items=300, models=8)
    costs = np.broadcast_to([1, 1, 1, 1, 30, 30, 30, 30], scores.shape)
    thrifty, blind = (
        jaxsel.simulate(graded(scores, costs=costs), jaxsel.bayes_race(use), tolerance=1).summary()[
            0
        ]
        for use in (True, False)
    )
    assert thrifty["stop_cost"] < 0.95 * blind["stop_cost"]
    assert thrifty["budget_cost"] == costs.sum()
    prices = {f"model_{k}": 8 - k for k in range(8)}
    (row,) = jaxsel.simulate(graded(scores), "bayes_race", tolerance=10, prices=prices).summary()
    assert row["least_price"] < 8
    assert row["stop_price"] == pytest.approx(row["least_price"], abs=0.2)


@pytest.mark.slow
def test_a_run_writes_the_ends_of_rounds_and_confirms(tmp_path):
    np.savez(tmp_path / "g.npz", scores=1 + simulated_scores(levels=4), scale=(1, 5))
    names = "strategies=[bayes_race,successive_rejects,ucb_e,uniform]"
    settings = names, "budget=400", "tolerance=1", "realisations=4", "confirm=true"
    done = python(
        "-m", "jaxsel.run", "dataset.path=g.npz", *settings, "hydra.run.dir=o", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    ends = np.array(sorted({int(row["labels"]) for row in rows(tmp_path / "o/curves.csv")}))
    assert ends[-1] == 400
    assert (np.diff(ends) <= np.maximum(0.05 * ends[:-1], 5)).all()
    assert {row["confirm_share"] for row in rows(tmp_path / "o/summary.csv")} == {"1"}
    assert jaxsel.Result.load(tmp_path / "o/results.npz").summary()[0]["final_gap"] == 0


@pytest.mark.parametrize(
    ("collection", "settings", "message"),
    [
        (graded(SCORES), {"strategies": "bayes_picker"}, "holds graded outputs. Try bayes_race"),
        (simulated(), {"strategies": "bayes_race"}, "works on graded outputs"),
        (graded(SCORES), {"strategies": "uniform", "budget": 301}, "only 300 outputs"),
        (graded(SCORES), {"strategies": "uniform", "metric": "f1"}, "the metric must be grade"),
        (graded(np.where(SCORES < 0.1, np.nan, SCORES)), {"strategies": "uniform"}, "lacks scores"),
    ],
)
def test_what_cannot_be_simulated_is_refused(collection, settings, message):
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.simulate(collection, **settings)


@pytest.mark.parametrize("size", [1, 4, 5, 12, 13, 24])
def test_a_round_takes_the_highest_scores_and_ties_go_to_the_first_item_and_then_model(size):
    rng = np.random.default_rng(size)
    scores, columns = rng.integers(40, size=(60, 5)).astype(np.float32), rng.permutation(5)
    _, places = jax.jit(driver._top, static_argnums=2)(scores, columns, 24, size)
    expected = np.argsort(-scores[:, columns].ravel(), kind="stable")
    np.testing.assert_array_equal(places[:size], expected[:size])


@pytest.mark.heavy
def test_a_good_judge_saves_grades_and_a_misleading_one_is_found_out():
    collection, rng = graded(simulated_scores(items=200, models=12)), np.random.default_rng(0)
    good = (collection.scores + rng.random(collection.scores.shape)) / 2

    def run(judge, strategy="bayes_race"):
        judged = dataclasses.replace(collection, judge=judge)
        return jaxsel.simulate(judged, strategy, budget=1500, tolerance=1)

    alone = run(None).gaps("bayes_race")
    assert run(good).gaps("bayes_race")[:, 60].mean() < 0.3 * alone[:, 60].mean()
    assert run(1 - good).summary()[0]["stop_correct"] > 0.9
    assert (run(good, jaxsel.bayes_race(use_judge=False)).gaps("bayes_race") == alone).all()
