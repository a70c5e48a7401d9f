"""A user's program, written against every public name of the release at commit ac3a651.

It must go on working as it is, and is never rewritten. Its data are simulated.
"""

import dataclasses
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxsel

assert isinstance(jaxsel.__version__, str)
rng, names = np.random.default_rng(0), ["a", "b", "c"]
ids = [f"simulated-{item}" for item in range(40)]
labels = np.arange(40) % 2
votes = (labels[:, None] + (rng.random((40, 3)) < [0.05, 0.35, 0.5])) % 2
arrays = {"model_names": names, "item_ids": ids, "source": "simulated"}
truth = dict(zip(ids, labels, strict=True))

# Collections.
data = jaxsel.load(arrays | {"predictions": votes, "labels": labels})
assert isinstance(data, jaxsel.Collection)
assert isinstance(data.pool(), jaxsel.Pool)
statistics = jaxsel.describe(data)
assert isinstance(statistics, jaxsel.Statistics)
assert statistics.accuracies.tolist() == (votes == labels[:, None]).mean(axis=0).tolist()
scores = pd.DataFrame(0.1 + 0.3 * votes, pd.Index(ids, name="item_id"), names)
scored = jaxsel.load(scores, metric="f1", positive=1, threshold=0.3, logged_metric=(), filter=())
assert scored.predictions.tolist() == votes.tolist()
grades = 1.0 + rng.binomial(4, [0.9, 0.5, 0.3], (40, 3))
graded = jaxsel.load(arrays | {"scores": grades}, grade=(1, 5))
assert (graded.scale, graded.scores.tolist()) == ((1, 5), grades.tolist())
collected = jaxsel.collect({"parity": lambda batch: batch % 2}, np.arange(4), "collected")
assert collected.predictions[:, 0].tolist() == [0, 1, 0, 1]

# A selection with people, prices and changes.
selection = jaxsel.Selection.start(
    scores[names[1:]],
    "pick.jaxsel",
    items=pd.DataFrame({"item_id": ids, "text": "A note"}),
    label_column=None,
    metric="f1",
    positive="1",
    threshold=0.3,
    grade=None,
    costs=None,
    prices={"b": 2, "c": 1},
    pass_over=True,
    title="Title",
    description="Description",
)
assert selection.add(data.take(np.arange(40)), items=None, prices={"a": 3})
selection.undo(ids[0], by=None)
(question,) = selection.ask(1, review=False)
assert isinstance(question, jaxsel.Question)
assert (question.item_id, question.details) == (ids[0], {"text": "A note"})
receipt = selection.tell({ids[0]: 0, "nobody": 1}, by="Ann", outliers=False, pass_over=True)
assert isinstance(receipt, jaxsel.Receipt)
assert (receipt.stored, receipt.passed_over, receipt.queried) == ([ids[0]], ["nobody"], [])
selection.confirm("b")
status = selection.status()
assert isinstance(status, jaxsel.Status)
assert (status.best, status.level, status.metric, status.cheaper) == ("a", "certain", "f1", [])
assert (status.can_confirm, status.positives, status.outputs) == (True, 20, None)
assert status.people == [jaxsel.Person(name="Ann", answers=1, compared=0, agreement=None)]
assert isinstance(status.models[0], jaxsel.Model)
assert (status.models[0].price, status.models[0].mean_grade) == (3, None)
assert isinstance(status.value, jaxsel.Value)
assert (status.value.low, status.value.is_approximate) == (None, False)
assert isinstance(status.confirmation, jaxsel.Confirmation)
assert (status.confirmation.state, status.confirmation.is_counted_out) == ("refuted", True)
assert isinstance(status.confirmation.difference, jaxsel.Difference)
assert status.confirmation.difference.rival == "a"
assert selection.drop(models=["c"], items=ids[:2])
assert selection.ask(5, uniform=True) == []
assert isinstance(selection.status().accuracy, jaxsel.Accuracy)

# A race.
status = jaxsel.race(
    lambda model, item: grades[item, model],
    {name: column for column, name in enumerate(names)},
    range(40),
    into="race.jaxsel",
    scale=(1, 5),
    tolerance=5,
    confidence=0.9,
    budget=120,
    workers=2,
    costs={"a": 1, "b": 1, "c": 2},
    prices=None,
    confirm=True,
    retry=False,
    progress=False,
    seed=1,
)
assert (status.best, status.can_stop, status.confirmation.state) == ("a", True, "confirmed")
for grade in jaxsel.Selection("race.jaxsel").grades():
    assert isinstance(grade, jaxsel.Grade)
    assert (grade.grade, grade.failure) == (
        grades[int(grade.item_id), names.index(grade.model)],
        "",
    )

# Strategies. Those that the contract tests run are only built here.
factories = [jaxsel.amc, jaxsel.coda, jaxsel.galaxy, jaxsel.vma, jaxsel.bayes_picker]
factories += [jaxsel.qbc_entropy, jaxsel.qbc_least_confidence, jaxsel.qbc_margin]
assert [factory().name for factory in factories] == [factory.__name__ for factory in factories]
assert jaxsel.qdd(beta=0.1, gamma=0.2).name == "qdd"
assert jaxsel.model_picker.strategy(epsilon=[0.4, 0.45]).variants[1] == {"epsilon": 0.45}
racers = [jaxsel.bayes_race(use_costs=False), jaxsel.ucb_e(exploration=2.0), jaxsel.uniform()]
result = jaxsel.simulate(graded, [*racers, jaxsel.successive_rejects()], realisations=2, devices=1)
assert [result.gaps(name)[:, -1].tolist() for name in result.runs] == [[0, 0]] * 4

mine = jaxsel.Strategy(
    name="mine",
    prepare=lambda pool: pool.predictions,
    init=lambda data, params, key: jnp.zeros(data.shape[1]),
    score=lambda data, params, hits: 1.0 * (data[:, 0] != data[:, 1]),
    update=lambda data, params, hits, item, label: hits + (data[item] == label),
    recommend=lambda data, params, hits: hits,
    belief=lambda data, params, hits, tolerance: jaxsel.Belief(
        best=jax.nn.softmax(hits), within=jax.nn.softmax(hits), regret=hits.max() - hits
    ),
)
jaxsel.check_strategy(mine)
result = jaxsel.simulate(
    data, {"own": mine, "chance": jaxsel.random()}, realisations=3, devices=1, reference="chance"
)
assert isinstance(result, jaxsel.Result)
assert isinstance(result.protocol, jaxsel.Protocol)
assert isinstance(result.runs["own"], jaxsel.Runs)
assert result.success("own")[0, -1] == 1
assert {row["strategy"] for row in result.paired(reference="chance")} == {"own"}
assert list(jaxsel.plot(result, strategies=["own"], measure="gap", log=True)) == ["gap"]

# A strategy of one's own sees numbers as they are.
values = 2000.0 + np.arange(40)
numbers = jaxsel.load(
    arrays | {"predictions": values[:, None] + [0.5, 2, 4], "labels": values}, metric="mae"
)
adder = dataclasses.replace(
    mine,
    init=lambda data, params, key: jnp.zeros(()),
    update=lambda data, params, total, item, label: total + label,
    record=lambda data, params, total: total,
    recommend=None,
    belief=None,
    takes_numbers=True,
)
result = jaxsel.simulate(numbers, adder, metric="mae", realisations=1, devices=1, trace=True)
assert result.runs["mine"].records[0, 0, -1] == values.sum()

# Model Picker as pure functions.
prior = jnp.log(jnp.ones(3) / 3)
assert jaxsel.model_picker.update(prior, jnp.array([0, 1, 1]), 0, 0.4).argmax() == 0
assert jaxsel.model_picker.expected_entropy(prior, votes, 0.4, 2).shape == (40,)
found = jaxsel.model_picker.run(jax.random.key(0), votes, labels, 0.4, num_classes=2, budget=30)
assert (found.picks.shape, found.recommended[-1]) == ((30,), 0)
tuning = jaxsel.tune(data, "fixed", devices=1, realisations=2)
assert isinstance(tuning, jaxsel.Tuning)
assert 0 < tuning.epsilon < 0.5

# A sweep, and an audit.
np.savez("data.npz", **arrays, predictions=votes, labels=labels)
keys = "dataset.path=data.npz", "strategies=[random]", "realisations=2", "plots=false", "seed=0,1"
subprocess.run(
    [sys.executable, "-m", "jaxsel.run", "-m", *keys, "hydra.sweep.dir=runs"], check=True
)
sweep = jaxsel.gather(Path("runs"))
assert isinstance(sweep, jaxsel.Sweep)
assert (sweep.swept, sweep.unfinished, len(sweep.headlines())) == (["seed"], [], 2)
assert [each.protocol.realisations for each in sweep.results().values()] == [4]

trials = pd.DataFrame({"loss": ["log"] * 5 + ["hinge"] * 5, "depth": [1, 2, 3, 4, 5] * 2})
trials["error"] = [19, 17, 16, 18, 20, 29, 26, 27, 28, 30]
options = {"study": None, "score": "error", "minimize": True, "ignore": ()}
audit = jaxsel.audit(trials, "loss", confidence=0.9, **options)
assert isinstance(audit, jaxsel.Audit)
assert (audit.whole_grid, audit.comparison.leader, audit.comparison.lead) == (True, "log", 10)
assert jaxsel.plot_trials(trials, "loss", **options).axes
