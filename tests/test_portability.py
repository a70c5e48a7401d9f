"""No compiled program leaves a GPU or a TPU free to give another result than a CPU."""

import dataclasses
import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.extend.core import ClosedJaxpr, Jaxpr

import jaxsel
from jaxsel import executables
from jaxsel.certainty import bets
from jaxsel.certainty.bets import Gains
from jaxsel.certainty.draws import run_to_end
from jaxsel.engine import checks
from jaxsel.kinds.registry import KINDS, METRICS
from jaxsel.strategies.registry import STRATEGIES
from jaxsel.trials.benchmarks import nats_bench
from jaxsel.trials.space import Space
from jaxsel.trials.study import SAMPLERS
from tests.kinds.test_references import simulated as simulated_texts

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
PRODUCTS = "dot_general", "conv_general_dilated"
SCATTERS = "scatter-add", "scatter-sub", "scatter-mul"
OWN_SCORE = {"score": lambda output, reference: float(output == reference), "scale": (0, 1)}


def hazards(jaxpr):
    """Accelerators round a product's inputs by default, and scatter floats in any order."""
    for step in jaxpr.eqns:
        if is_hazard(step):
            frames = step.source_info.traceback.frames
            own = next((f for f in frames if "site-packages" not in f.file_name), frames[0])
            yield f"{step.primitive.name} in {own.file_name}:{own.line_num}"
        for inner in jax.tree.leaves(list(step.params.values())):
            if isinstance(inner, ClosedJaxpr | Jaxpr):
                yield from hazards(getattr(inner, "jaxpr", inner))


def is_hazard(step):
    if step.primitive.name not in PRODUCTS + SCATTERS or step.outvars[0].aval.dtype.kind != "f":
        return False
    if step.primitive.name in PRODUCTS:
        return set(step.params["precision"] or [None]) != {jax.lax.Precision.HIGHEST}
    batched = step.params["dimension_numbers"].scatter_indices_batching_dims
    sizes = [
        size for axis, size in enumerate(step.invars[1].aval.shape[:-1]) if axis not in batched
    ]
    return np.prod(sizes) > 1 and not step.params["unique_indices"]


def of_function(function, *arguments):
    return set(hazards(jax.make_jaxpr(function)(*arguments).jaxpr))


def test_the_walk_finds_both_hazards_inside_a_loop():
    def step(_, x):
        return (x @ x).at[jnp.array([0, 0])].add(x)

    found = of_function(lambda x: jax.lax.fori_loop(0, 2, step, x), jnp.eye(2))
    assert sorted(hazard.split()[0] for hazard in found) == ["dot_general", "scatter-add"]


class TracedError(Exception):
    """It spares the test the compilation."""


@pytest.fixture
def simulated(monkeypatch):
    def trace(function, static, *arguments):
        raise TracedError(set(hazards(function.trace(*static, *arguments).jaxpr.jaxpr)))

    def of_simulation(*arguments, **settings):
        with pytest.raises(TracedError) as traced:
            jaxsel.simulate(*arguments, realisations=2, batch=2, devices=1, **settings)
        return traced.value.args[0]

    monkeypatch.setattr(executables, "compiled", trace)
    return of_simulation


@pytest.mark.parametrize("name", STRATEGIES)
def test_a_strategy(simulated, name):
    strategy = STRATEGIES[name]()
    data = checks.vote_collection() if strategy.takes_votes else checks._collection()
    if strategy.takes_grades:
        data = checks.graded_collection()
        data = dataclasses.replace(data, costs=np.ones(data.predictions.shape))
    assert simulated(data, strategy) == set()


def job(metric):
    data = checks._collection()
    if metric == "grade":
        return checks.graded_collection(), {}
    if KINDS[metric].contents == KINDS["wer"].contents:
        options = OWN_SCORE if metric == "score" else {"metric": metric}
        return jaxsel.load(simulated_texts(40), **options), options if metric != "score" else {}
    if metric == "preference":
        return checks.vote_collection(), {}
    if METRICS[metric].reads_numbers:
        numbers = data.predictions + np.random.default_rng(0).random(data.predictions.shape)
        return jaxsel.load({"predictions": numbers, "labels": data.labels + 0.5}), {
            "metric": metric
        }
    names = data.class_names
    options = {"positive": names[0], "costs": {true: dict.fromkeys(names, 1) for true in names}}
    return data, {"metric": metric} | {key: options[key] for key in METRICS[metric].takes}


@pytest.mark.parametrize("metric", METRICS)
def test_a_metric_in_a_simulation_and_in_a_selection(simulated, monkeypatch, tmp_path, metric):
    data, options = job(metric)
    found = simulated(data, KINDS[metric].forecasting.strategy, **options)

    def trace(function, static, *arguments):
        traced = function.trace(*static, *arguments)
        found.update(hazards(traced.jaxpr.jaxpr))
        return jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), traced.out_info)

    monkeypatch.setattr(executables, "call", trace)
    if KINDS[metric].contents in (KINDS["wer"].contents, KINDS["preference"].contents):
        pool = simulated_texts(40).drop(columns="label")
        options = OWN_SCORE if metric == "score" else {"metric": metric}
        options = {"prefer": True} if metric == "preference" else options
    else:
        pool = unlabelled_with_many_models(data)
    jaxsel.Selection.start(pool, tmp_path / "pick", **options).ask(2)
    assert found == set()


def unlabelled_with_many_models(data):
    many = np.tile(np.arange(data.num_models), 3)  # more than Bayes Picker has finalists
    arrays = {
        key: getattr(data, key)[:, many]
        for key in ("predictions", "probabilities")
        if getattr(data, key) is not None
    }
    unlabelled = {"labels": None, "scores": None, "model_names": tuple(map(str, range(many.size)))}
    return dataclasses.replace(data, **arrays, **unlabelled)


def test_the_confirmation_and_the_plain_model_picker():
    key, ones = jax.random.key(0), jnp.ones((5, 3))
    attempt = bets.Attempt(Gains(ones, ones), 0.0, 0.0, 0.05)
    assert of_function(run_to_end, attempt, jnp.ones(5, bool), key) == set()
    run = functools.partial(jaxsel.model_picker.run, num_classes=2, budget=2)
    assert of_function(run, key, ones.astype(int), jnp.ones(5, int), 0.4) == set()


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_sampler_of_trials(name):
    def sample(space, key):
        return SAMPLERS[name].sample(space, 30, key)

    assert of_function(sample, Space.of(nats_bench()), jax.random.key(0)) == set()
