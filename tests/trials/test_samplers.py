import csv
import gzip
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import jaxsel
from experiments.optuna_baseline import tpe_rows
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.trials import benchmarks, gp, measures, space
from jaxsel.trials.study import SAMPLERS, run_study
from tests.conftest import REAL_DATA
from tests.helpers import python, rows, write_rows

LEVELS = np.array([*itertools.product(range(4), range(3), range(5))])
SCORES = LEVELS @ [2.0, -1.0, 0.5] + np.random.default_rng(0).normal(0, 0.3, len(LEVELS))
SMALL = benchmarks.Benchmark.of("small", "simulated", list(LEVELS.T), LEVELS[:, 0] > 1, SCORES)


@pytest.fixture
def nats(monkeypatch):
    if not (REAL_DATA / "nats_bench.csv").exists():
        pytest.skip("needs the real nats_bench in $JAXSEL_DATA")
    monkeypatch.setenv("JAXSEL_DATA", str(REAL_DATA))
    return benchmarks.nats_bench()


def tried(benchmark, name, trials, repetitions, **execution):
    study = run_study(benchmark, [name], [trials], repetitions, 0, Execution(**execution))
    return study.tried[name, trials]


def test_the_families_of_nats_bench(nats):
    assert nats.group_names == ("ResNet", "Inception")
    assert nats.means.round(2).tolist() == [90.25, 82.28]
    assert nats.sizes[0] / nats.sizes[1] == 1.5


def test_the_families_weighted_by_seeds_are_the_papers(tmp_path):
    if not (REAL_DATA / "nats_tss.csv.gz").exists():
        pytest.skip("needs NATS-Bench's seed counts in $JAXSEL_DATA")
    with gzip.open(REAL_DATA / "nats_tss.csv.gz", "rt") as file:
        table = list(csv.DictReader(file))
    names = benchmarks.families(np.array([list(row.values()) for row in table]))
    table = [row | {"family": name} for row, name in zip(table, names, strict=True)]
    file = write_rows(tmp_path / "nats.csv", table)
    found = benchmarks.read_benchmark(file, "family", "accuracy", weight="n_seeds")
    assert found.means.round(2).tolist() == [90.20, 81.50]
    assert round(found.sizes[0] / found.sizes[1], 3) == 1.477
    assert found.levels.shape == (5**6, 6)


@pytest.mark.heavy
def test_random_is_unbiased_and_tpe_is_not(nats):
    for row in measures.summary(run_study(nats, ["random", "tpe"], [64, 128], 200, 0, Execution())):
        if row["sampler"] == "random":
            assert abs(row["mean_error"]) < 0.6
            assert abs(row["sampling_bias"]) < 5
        else:
            assert 2.5 < row["mean_error"] < 5
            assert row["sampling_bias"] > 150


@pytest.mark.heavy
def test_tpe_goes_where_optunas_goes():
    theirs = SCORES[[tpe_rows(SMALL, seed, 40) for seed in range(200)]]
    ours = SCORES[tried(SMALL, "tpe", 40, 300)]
    for stretch in (slice(0, 10), slice(10, 20), slice(20, 40)):
        own, other = (scores[:, stretch].mean(axis=1) for scores in (ours, theirs))
        # Four standard errors, and a tenth of what TPE gains over random trials.
        assert own.mean() == pytest.approx(other.mean(), abs=0.3)
        assert own.std() == pytest.approx(other.std(), rel=0.3)
    assert ours[:, 10:].mean() > SCORES.mean() + 2


def test_a_latin_hypercube_spreads_every_factor_evenly():
    for design in LEVELS[tried(SMALL, "latin", 60, 3)]:
        assert [set(np.bincount(column)) for column in design.T] == [{15}, {20}, {12}]


def test_the_posterior_is_scikit_learns():
    rates, rows = np.array([0.3, 1.0, 0.1]), np.array([3, 17, 17, 40, 58, 21, 9, 33])
    kernel = gp.Kernel(jnp.log(rates), jnp.log(2.0), jnp.log(0.05))
    targets = SCORES[rows].astype(np.float32)
    ours = gp.condition(kernel, LEVELS, rows, targets, jnp.arange(8) < 5)
    for number in range(5, 8):
        ours = gp.observe(kernel, LEVELS, ours, (number, rows[number], targets[number]))

    one_hot = np.eye(5)[LEVELS].reshape(len(LEVELS), -1)
    fixed = 2.0 * kernels.RBF(np.repeat(rates, 5) ** -0.5)
    theirs = GaussianProcessRegressor(fixed, alpha=float(kernel.noise), optimizer=None)
    mean, spread = theirs.fit(one_hot[rows], targets).predict(one_hot, return_std=True)
    np.testing.assert_allclose(ours.mean, mean, atol=1e-3)
    np.testing.assert_allclose(np.sqrt(ours.variance), spread, atol=1e-3)


def test_fitting_finds_the_factor_that_matters():
    targets = jnp.array([1.0, -1.0, 0.5])[LEVELS[:, 1]]
    kernel = jax.jit(gp.fit)(gp.first_kernel(3), LEVELS, targets, np.ones(60, bool))
    assert kernel.log_rates[1] > max(kernel.log_rates[::2]) + 2


def test_greedy_exploits_and_never_repeats():
    greedy = tried(SMALL, "gp_greedy", 20, 6)
    assert all(len(set(repetition)) == 20 for repetition in greedy)
    assert SCORES[greedy[:, 8:]].mean() > SCORES.mean() + 2


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_every_sampler_lowers_under_vmap(platform):
    keys, table = jax.random.split(jax.random.key(0), 3), space.Space.of(SMALL)
    for sampler in SAMPLERS.values():
        mapped = jax.jit(jax.vmap(sampler.sample, (None, None, 0)), static_argnums=1)
        exported = jax.export.export(mapped, platforms=[platform])(table, 12, keys)
        assert exported.out_avals[0].shape == (3, 12)


def test_the_measures_against_a_literal_loop():
    rows = np.random.default_rng(1).integers(len(SCORES), size=(50, 5))
    found, errors, right = measures.measure(SMALL, rows), {0: [], 1: []}, 0
    for scores, groups in zip(SCORES[rows], SMALL.groups[rows], strict=True):
        parts = [scores[groups == group] for group in (0, 1)]
        for group in set(groups):
            errors[group].append(parts[group].mean() - SCORES[SMALL.groups == group].mean())
        if min(map(len, parts)) > 1:
            right += stats.ttest_ind(*parts, equal_var=False, alternative="greater").pvalue < 0.025
    assert found["mean_error"] == pytest.approx(np.mean([np.mean(e) for e in errors.values()]))
    assert found["wrong_conclusion"] == pytest.approx(1 - right / 50)
    counts = np.bincount(SMALL.groups[rows].ravel())
    assert found["sampling_bias"] == pytest.approx(100 * (counts[0] / counts[1] - 1))


@pytest.mark.slow
def test_a_users_table_with_gaps_and_decimal_commas(tmp_path):
    table = [
        {"a": a, "b": b, "c": c, "Kind": f"k{a > 1}", "F1": f"{score:.4f}".replace(".", ",")}
        for (a, b, c), score in zip(LEVELS[7:], SCORES[7:], strict=True)
    ]
    file = write_rows(tmp_path / "mine.csv", table, delimiter=";")
    columns = [f"table.path={file}", "table.group=kind", "table.score=f1", "plots=false"]
    run = ["-m", "jaxsel.run", "+experiment=nats_samplers", f"hydra.run.dir={tmp_path}/out"]
    done = python(*run, *columns, "samplers=[tpe]", "trials=[40]", "repetitions=20")
    assert done.returncode == 0, done.stderr
    (row,) = rows(tmp_path / "out/summary.csv")
    assert (row["dataset"], row["sampler"], row["trials"]) == ("mine", "tpe", "40")
    assert float(row["sampling_bias:kTrue"]) == float(row["sampling_bias"]) > 50
    with pytest.raises(jaxsel.InputError, match="'score' is not one of"):
        benchmarks.read_benchmark(file, "kind", "score")


def test_a_group_or_level_in_another_case_is_the_same(tmp_path):
    (tmp_path / "t.csv").write_text("size,kind,score\nbig,res,4\nsmall,Res,2\nBIG,plain,1\n")
    table = benchmarks.read_benchmark(tmp_path / "t.csv", "kind", "score")
    assert table.means.tolist() == [3, 1]
    assert table.levels[0, 0] == table.levels[2, 0] != table.levels[1, 0]


def test_without_the_table_a_simulated_one_stands_in():
    assert benchmarks.nats_bench().title == "nats_bench (simulated)"
