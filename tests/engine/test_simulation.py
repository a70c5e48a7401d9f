import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn import metrics

import jaxsel
from jaxsel.engine.loop import plan
from jaxsel.engine.protocol import Protocol
from jaxsel.engine.runtime import devices
from jaxsel.strategies.model_picker import model_picker
from tests.helpers import disagreeing, simulated, simulated_arrays, trace

SMALL = {"realisations": 7, "pool_size": 80, "epsilon": [0.3, 0.45]}


@pytest.fixture(scope="module")
def collection():
    return simulated(items=300, models=5, duplicates=5, missing=0.02)


@pytest.fixture(scope="module")
def result(collection):
    return jaxsel.simulate(collection, **SMALL)


def assert_same_gaps(first, second):
    for name, runs in second.runs.items():
        for variant in range(len(runs.variants)):
            gaps = second.gaps(name, variant)
            np.testing.assert_array_equal(first.gaps(name, variant)[: len(gaps)], gaps)


def test_stopping_early_changes_no_curve(collection, result):
    assert_same_gaps(result, jaxsel.simulate(collection, early_stop=False, **SMALL))


def agreement_with_the_leaders(votes, params, hits):
    """A stubborn score of whole numbers, so that rounding cannot decide a pick."""
    weights = (hits - hits.max() + params["reach"]).clip(min=0)
    scores, by_group = -weights @ votes.alone, (weights @ votes.members) ** 2
    for block in jnp.split(by_group, np.cumsum(votes.widths)[:-1]):
        scores = scores.at[: len(block)].add(block)
    return scores


@pytest.mark.heavy
@pytest.mark.parametrize("batch", [1, 3])
def test_going_on_with_fewer_items_changes_no_curve(monkeypatch, batch):
    parts = {"score": agreement_with_the_leaders, "settings": {"reach": [0, 1, 2, 3, 9]}}
    stubborn = dataclasses.replace(model_picker(), **parts).promising(model_picker().shortcuts)
    collection = simulated(items=400, models=9, classes=6, missing=0.02)
    settings = {"realisations": 20, "pool_size": 200, "batch": batch}
    whole = jaxsel.simulate(collection, stubborn, early_stop=False, **settings)
    monkeypatch.setattr(plan, "_stages", lambda *_: plan.Stages(together=(0.6, 0.3)))
    assert_same_gaps(whole, jaxsel.simulate(collection, stubborn, **settings))
    assert whole.gaps("model_picker", 2)[:, 160:].any()  # so the last stage decided some curves


@pytest.mark.heavy
def test_bayes_picker_leaves_a_pool_only_when_its_verdict_is_certain(collection):
    early, whole = (
        jaxsel.simulate(collection, "bayes_picker", early_stop=stops, **SMALL)
        for stops in (True, False)
    )
    assert_same_gaps(whole, early)
    assert early.summary() == whole.summary()


def test_a_changed_copy_of_a_strategy_takes_no_shortcuts():
    strategy = model_picker()
    assert dataclasses.replace(strategy, name="mine").shortcuts.narrowing
    assert not dataclasses.replace(strategy, score=agreement_with_the_leaders).shortcuts.narrowing


def test_the_loop_does_stop_early():
    steps = []
    strategy = model_picker(0.4)

    def update(*args):
        jax.debug.callback(lambda: steps.append(1))
        return strategy.update(*args)

    labels = np.arange(100) % 2
    clear_winner = jaxsel.load({"predictions": np.c_[labels, 1 - labels], "labels": labels})
    counting = dataclasses.replace(strategy, update=update)
    jaxsel.simulate(clear_winner, counting, realisations=1, devices=1)
    assert len(steps) == 1


def test_devices_chunks_and_company_change_nothing(collection, result):
    fewer = SMALL | {"realisations": 5, "chunk_size": 2}
    assert_same_gaps(result, jaxsel.simulate(collection, "model_picker", devices=1, **fewer))


def test_an_accelerators_layout_changes_nothing_and_fits_its_memory(
    collection, result, monkeypatch
):
    chunks, call = [], jax.stages.Compiled.__call__

    def measured_call(executable, *args):
        chunks.append(executable.memory_analysis().temp_size_in_bytes)
        return call(executable, *args)

    def on_a_mock_accelerator(room):
        monkeypatch.setattr(devices, "accelerator_bytes", lambda: room)
        return jaxsel.simulate(collection, "model_picker", devices=1, **SMALL)

    monkeypatch.setattr(jax.stages.Compiled, "__call__", measured_call)
    assert_same_gaps(result, on_a_mock_accelerator(10**9))
    whole = chunks.pop()
    assert not chunks
    assert_same_gaps(result, on_a_mock_accelerator(2 * whole))
    assert len(chunks) > 1
    assert max(chunks) < whole


def test_another_seed_draws_other_pools_for_the_same_executable(collection):
    traces, strategy = [], model_picker(0.4)
    counting = dataclasses.replace(strategy, init=lambda *a: traces.append(1) or strategy.init(*a))
    results = [jaxsel.simulate(collection, counting, pool_size=80, seed=seed) for seed in range(4)]
    assert len({result.model_gaps.tobytes() for result in results}) == 4
    assert len(traces) == 1


@pytest.mark.slow
def test_the_default_grid_is_one_trace_and_one_dispatch(collection, monkeypatch):
    traces, dispatches = [], []
    strategy = model_picker()
    call = jax.stages.Compiled.__call__

    def score(*args):
        traces.append(1)
        return strategy.score(*args)

    def counted_call(*args):
        dispatches.append(1)
        return call(*args)

    monkeypatch.setattr(jax.stages.Compiled, "__call__", counted_call)
    runs = jaxsel.simulate(collection, dataclasses.replace(strategy, score=score)).runs
    assert runs["model_picker"].recommended.shape == (100, 15, 301)
    assert (len(traces), len(dispatches)) == (1, 1)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("metric", "reference"),
    [
        ("accuracy", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("macro_f1", lambda *pair: metrics.f1_score(*pair, average="macro")),
    ],
)
def test_the_leader_by_scikit_learns_metric_is_recommended(metric, reference):
    collection = simulated(items=30, models=4, classes=5)
    result = jaxsel.simulate(collection, "uniform", realisations=1, metric=metric, trace=True)
    runs = result.runs["uniform"]
    for count in range(1, 31):
        seen = runs.picks[0, 0, :count]
        values = np.array(
            [reference(collection.labels[seen], row) for row in collection.predictions[seen].T]
        )
        assert values[runs.recommended[0, 0, count]] == pytest.approx(values.max())
    np.testing.assert_allclose(result.model_gaps[0], 100 * (values.max() - values), atol=1e-8)


def test_unanimous_items_are_asked_only_where_they_can_matter():
    collection = simulated(models=2)
    everything, contested = set(range(60)), disagreeing(collection.predictions)
    assert contested < everything
    assert set(trace(collection, "random").picks.ravel()) == contested | {-1}
    assert set(trace(collection, "uniform").picks.ravel()) == everything
    assert set(trace(collection, "random", metric="macro_f1").picks.ravel()) == everything


def test_ties_are_broken_evenly():
    tied = jaxsel.load({"predictions": np.tile([0, 1, 1], (4, 1)), "labels": np.ones(4)})
    runs = trace(tied, "model_picker", epsilon=0.4, realisations=600)
    np.testing.assert_allclose(np.bincount(runs.picks[:, 0, 0]), 150, rtol=0.25)
    np.testing.assert_allclose(np.bincount(runs.recommended[:, 0, -1]), [0, 300, 300], rtol=0.15)


def test_a_verdict_changes_only_when_a_batch_is_complete():
    collection = simulated(items=23, models=12)
    runs = trace(collection, "model_picker", epsilon=0.4, batch=5, realisations=6)
    for picks, recommended in zip(runs.picks[:, 0], runs.recommended[:, 0], strict=True):
        assert sorted(picks) == list(range(23))
        for count in range(1, 24):
            seen = picks[: count if count == 23 else count - count % 5]
            hits = (collection.predictions[seen] == collection.labels[seen, None]).sum(axis=0)
            assert hits[recommended[count]] == hits.max()


def test_models_that_always_agree_are_all_best():
    twins = jaxsel.load({"predictions": np.ones((9, 3)), "labels": np.arange(9) % 2})
    summary = jaxsel.simulate(twins, epsilon=0.4, realisations=2).summary()
    assert [row["labels_to_90"] for row in summary] == [1, 1]


def test_a_result_survives_saving(result, tmp_path):
    result.save(tmp_path / "results.npz")
    loaded = jaxsel.Result.load(tmp_path / "results.npz")
    assert loaded.summary() == result.summary()
    assert loaded.protocol == result.protocol


def test_the_tolerance_is_counted_exactly():
    assert Protocol(pool_size=10_000, budget=1, tolerance=0.57).claim.tolerance == 57
    assert Protocol(pool_size=9991, budget=1, tolerance=0.5).claim.tolerance == 49


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pool_size": 301}, "pool_size is 301, but .* has 300 items"),
        ({"budget": 301}, "budget is 301"),
        ({"budget": 0}, "budget must be"),
        ({"realisations": 2.5}, "realisations must be"),
        ({"realisations": 10**10}, r"about [\d,.]+ GB"),
        ({"strategies": "modelpicker"}, "Did you mean 'model_picker'"),
        ({"strategies": ["random", "random"]}, "repeats 'random'"),
        ({"strategies": []}, "empty"),
        ({"metric": "f2"}, "metric: 'f2'"),
        ({"confidence": 95}, "confidence must"),
        ({"realizations": 3}, "Did you mean 'realisations'"),
        ({"devices": 64}, "devices is 64"),
    ],
)
def test_bad_settings_are_named(collection, settings, message):
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.simulate(collection, **settings)


def test_a_simulation_needs_every_label():
    arrays = simulated_arrays()
    arrays["labels"][:2] = -1
    with pytest.raises(jaxsel.InputError, match="lacks labels for 2 of its 60"):
        jaxsel.simulate(jaxsel.load(arrays))
    with pytest.raises(jaxsel.InputError, match="has no labels"):
        jaxsel.simulate(jaxsel.load(arrays | {"labels": None}))
