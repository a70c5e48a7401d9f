import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests

import jaxsel
from jaxsel.engine.results import paired
from jaxsel.engine.results.seeds import pooled
from jaxsel.report.simulation.folder import write_result
from tests import made_up
from tests.helpers import simulated


def settling(rng, size, count, scale=100):
    """[count, size] Even from 1 to `scale`. A pool that is hard for one is hard for the others."""
    hardness = 0.8 * rng.normal(size=size) + 0.6 * rng.normal(size=(count, size))
    return np.ceil(scale * stats.norm.cdf(hardness))


def covers(row, truth):
    low, high = (np.nan if row[end] is None else row[end] for end in ("low", "high"))
    return not (truth < low or truth > high)


def test_regret_agrees_with_scipy_and_its_p_with_statsmodels():
    settles = settling(np.random.default_rng(0), 40, 4) + np.array([[0], [3], [9], [-1]])
    rows = made_up.result(dict(zip("abcd", settles, strict=True)), 120).paired("b", "regret_50")
    regrets = (settles - 1).clip(0, 50)
    tests = [stats.ttest_rel(regrets[other], regrets[1]) for other in (0, 2, 3)]
    assert [(row["strategy"], row["against"]) for row in rows] == [(s, "b") for s in "acd"]
    for row, test in zip(rows, tests, strict=True):
        assert (row["low"], row["high"]) == pytest.approx(tuple(test.confidence_interval()))
    expected = multipletests([test.pvalue for test in tests], method="holm")[1]
    assert [row["p"] for row in rows] == pytest.approx(expected)


def test_labels_agree_with_scipys_paired_bootstrap():
    first, second = settling(np.random.default_rng(0), 2000, 2, scale=2000) ** 1.1 // 1

    def difference(ours, theirs, axis):
        at_90 = np.quantile([ours, theirs], 0.9, axis=axis, method="inverted_cdf")
        return at_90[0] - at_90[1]

    (row,) = made_up.result({"a": first, "b": second}, 4300).paired(measure="labels_to_90")
    settings = {"paired": True, "n_resamples": 1000, "method": "percentile", "random_state": 0}
    low, high = stats.bootstrap((second, first), difference, **settings).confidence_interval
    assert row["difference"] == difference(second, first, -1)
    assert (row["low"], row["high"]) == pytest.approx((low, high), abs=0.2 * (high - low))


def test_the_intervals_cover_and_no_difference_is_invented():
    rng, sets = np.random.default_rng(0), 200
    truths = {"labels_to_90": 45, "labels_to_stay_90": 45, "regret_100": 25}
    covered, invented, found = (dict.fromkeys(truths, 0) for _ in range(3))
    for _ in range(sets):
        a, b, c, d = settling(rng, 100, 4)
        result = made_up.result(
            {"a": np.ceil(a / 2), "b": np.ceil(b / 2), "c": np.ceil(c / 2), "d": d}
        )
        rows = result.paired()
        for measure, truth in truths.items():
            *alike, slower = (row for row in rows if row["measure"] == measure)
            covered[measure] += covers(slower, truth)
            found[measure] += slower["p"] < 0.05
            invented[measure] += any(row["p"] < 0.05 for row in alike)
    slack = 3 * np.sqrt(0.05 * 0.95 * sets)
    assert min(covered.values()) >= 0.95 * sets - slack
    assert max(covered.values()) < sets
    assert max(invented.values()) <= 0.05 * sets + slack
    assert min(found.values()) == sets


def test_the_final_gap_allows_for_a_rare_large_one():
    """One run in 200 ends ten points off. One in 20 is that far off until shortly before."""
    rng, covered, plain = np.random.default_rng(0), [], []
    for _ in range(100):
        theirs = 0.2 * (rng.random((100, 2)) < 0.5)
        ours = 0.2 * (rng.random((100, 2)) < 0.5) + 10 * (rng.random((100, 1)) < [0.05, 0.005])
        covered.append(covers(paired.of_final_gaps(ours, theirs)._asdict(), 0.05))
        plain.append(covers(paired.of_means(ours[:, -1], theirs[:, -1])._asdict(), 0.05))
    assert np.mean(plain) < 0.8 < 0.95 <= np.mean(covered)
    (row,) = made_up.result({"a": [1] * 20, "b": [1, 999] * 10}).paired(measure="final_gap")
    assert (row["difference"], row["low"] > 0, row["p"] < 0.05) == (0.5, True, True)


def test_the_best_of_a_grid_pays_for_being_picked():
    """All variants are alike, and the lucky one is taken. Picked beforehand, it would not pay."""
    settles = np.random.default_rng(1).integers(1, 100, (60, 9))
    grid = {"grid": made_up.epsilons(*np.arange(8) / 20)}
    result = made_up.result({"one": settles[:, 8], "grid": settles[:, :8]}, grids=grid)
    best = result.best_variant("grid")
    (row,) = result.paired(measure="regret_100")
    test = stats.ttest_rel(settles[:, best], settles[:, 8])
    assert (row["epsilon"], row["pairs"]) == (best / 20, 8)
    assert (row["low"], row["high"]) == pytest.approx(tuple(test.confidence_interval(1 - 0.05 / 8)))
    assert row["p"] == pytest.approx(min(8 * test.pvalue, 1))


def test_never_bounds_a_difference_on_one_side():
    quick, never = np.arange(100) // 5 + 1, np.full(100, 999)
    result = made_up.result({"quick": quick, "never": never, "also never": never})
    slower, _ = result.paired(measure="labels_to_90")
    assert (slower["difference"], slower["high"]) == (None, None)
    assert 100 - 20 <= slower["low"] <= 101 - 18
    assert slower["p"] < 0.001
    quicker, unknown = result.paired("never", "labels_to_90")
    assert (quicker["low"], quicker["high"]) == (None, -slower["low"])
    assert [unknown[key] for key in ("difference", "low", "high", "p")] == [None, None, None, 1]


@pytest.mark.parametrize(("size", "p"), [(1, 1), (3, 0.25)])
def test_a_few_pools_that_all_agree_prove_little(size, p):
    assert paired.of_means(np.ones(size), np.zeros(size)).p == p
    assert all(row["p"] >= p for row in made_up.result({"a": [1] * size, "b": [9] * size}).paired())


def test_another_level_and_horizon_add_columns_and_choose_the_variant():
    labels = np.arange(1, 101)
    settles = {"a": np.stack([labels, np.full(100, 70)], axis=1), "b": labels}
    grid = {"a": made_up.epsilons(0.4, 0.3)}
    result = made_up.result(settles, grids=grid, success_level=0.5, regret_horizon=10)
    row = result.summary()[0]
    assert (row["labels_to_50"], row["labels_to_90"]) == (50, 90)
    assert (row["regret_10"], row["regret_100"]) == pytest.approx((9.45, 49.5))
    assert row["regret_100_low"] < 49.5 < row["regret_100_high"]
    assert (result.best_variant("a"), made_up.result(settles, grids=grid).best_variant("a")) == (
        0,
        1,
    )
    measures = [row["measure"] for row in result.paired()]
    assert measures == ["labels_to_50", "labels_to_stay_50", "regret_10"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"success_level": 90}, "success_level must be a share"),
        ({"regret_horizon": 0}, "regret_horizon must be a whole number"),
        ({"reference": "rando"}, "Did you mean 'random'"),
        ({"tuning_pools": -1}, "tuning_pools must be a whole number"),
        ({"strategies": {1: "random"}}, "name must be some text"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.simulate(simulated(), **settings)


def test_a_grid_is_tuned_on_other_pools_and_one_strategy_runs_twice(tmp_path):
    ordered = jaxsel.Strategy(
        name="ordered",
        prepare=lambda pool: pool.vote_shares.max(axis=1),
        order=lambda shares, params, key: jnp.sin(params["turn"] * shares),
        settings={"turn": [-1, 1, 9]},
    )
    data, settings = simulated(items=300), {"realisations": 6, "pool_size": 60, "devices": 1}
    twice = {"tuned": ordered, "plain": dataclasses.replace(ordered, settings={"turn": 9})}
    result = jaxsel.simulate(data, twice, tuning_pools=9, **settings)
    whole = jaxsel.simulate(data, {"tuned": ordered}, **settings)

    best = result.search.best_variant("tuned")
    assert (list(result.search.runs), len(result.search.model_gaps)) == (["tuned"], 9)
    assert not {*map(tuple, result.search.model_gaps)} & {*map(tuple, result.model_gaps)}
    assert result.runs["tuned"].variants == [ordered.variants[best]]
    np.testing.assert_array_equal(result.gaps("tuned"), whole.gaps("tuned", best))
    np.testing.assert_array_equal(result.gaps("plain"), whole.gaps("tuned", 2))

    with pytest.raises(jaxsel.InputError, match="holds no results"):
        jaxsel.Result.load(tmp_path)
    write_result(tmp_path, result, plots=False)
    loaded = jaxsel.Result.load(tmp_path)
    assert [runs.is_tuned for runs in loaded.runs.values()] == [True, False]
    assert loaded.search.summary() == result.search.summary()


def test_seeds_that_tuned_different_values_pool_choice_with_choice():
    def check(settles, *values):
        return made_up.result({"m": settles}, grids={"m": made_up.epsilons(*values)}).as_tuned("m")

    both = pooled([check([[3, 5]], 0.4, 0.43), check([[7]], 0.43)])
    assert both.runs["m"].variants == [{}, {"epsilon": 0.43}]
    assert [both.gaps("m", variant).sum(axis=1).tolist() for variant in (0, 1)] == [[2, 6], [4, 6]]
