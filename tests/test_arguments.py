"""An argument that takes several values means the same in any container, or is refused."""

import itertools

import numpy as np
import pandas as pd
import pytest

import jaxsel
from tests import made_up
from tests.helpers import simulated, write_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

CONTAINERS = {
    "tuple": tuple,
    "frame": lambda values: pd.DataFrame({"name": values}),
    "wide frame": lambda values: pd.DataFrame({"first": values, "second": values}),
    "series": lambda values: pd.Series(values, index=range(7, 7 + len(values))),
    "array": np.array,
    "set": set,
    "generator": lambda values: (value for value in values),
    "string": lambda values: str(values[0]),
}
TABLE = pd.DataFrame(
    {"item_id": ["i1", "i2", "i3"], "aa": list("xyx"), "bb": list("xyy"), "cc": list("yyx")}
)
TRIALS = pd.DataFrame({"score": range(12), "aa": [1, 2] * 6, "bb": [1, 2, 3] * 4, "cc": [0, 1] * 6})


def start(folder, **options):
    return jaxsel.Selection.start(TABLE, folder / "pick", **options)


def drop(folder, **what):
    selection = start(folder)
    selection.drop(**what)
    return selection.settings.models, selection.settings.num_items


def race(folder, models, items):
    called = set()
    jaxsel.race(lambda *call: not called.add(call), models, items, folder / "race", progress=False)
    return called


def collect(folder, inputs=("a", "bb", "ccc"), **options):
    models = {"length": lambda batch: [str(len(text) % 2) for text in np.ravel(batch)]}
    found = jaxsel.collect(models, inputs, folder / "out", **options)
    return found.ids.tolist(), found.class_names, found.sha256


def load_files(folder, names):
    for name in ("aa", "bb"):
        write_rows(folder / f"{name}.csv", TABLE[["item_id", name]].to_dict("records"))
    return sorted(jaxsel.load(names).model_names)


def simulate(strategies="model_picker", **options):
    result = jaxsel.simulate(
        simulated(), strategies, realisations=1, budget=2, devices=1, **options
    )
    return {name: sorted(map(str, runs.variants)) for name, runs in result.runs.items()}


def lines(**options):
    options = {"result": made_up.result({"aa": [1, 2], "bb": [2, 3], "cc": [3, 4]})} | options
    figure = jaxsel.plot(measure="gap", **options)["gap"]
    return [sorted(axes.get_legend_handles_labels()[1]) for axes in figure.axes]


def tuned(epsilon):
    tuning = jaxsel.tune(simulated(), epsilon=epsilon, realisations=1, budget=2, devices=1)
    return [sorted(map(str, s.runs["model_picker"].variants)) for s in tuning.searches.values()]


# By argument: two values, and a function that shows what they were taken to mean.
QUICK = {
    "load source": (["aa.csv", "bb.csv"], load_files),
    "load models": (["aa", "bb"], lambda _, v: jaxsel.load(TABLE, models=v).model_names),
    "load ignore": (["aa", "bb"], lambda _, v: jaxsel.load(TABLE, ignore=v).model_names),
    "load grade": ([1, 5], lambda _, v: jaxsel.load({"scores": [[1, 2]]}, grade=v).scale),
    "audit ignore": (["aa", "bb"], lambda _, v: jaxsel.audit(TRIALS, ignore=v).hyperparameters),
    "plot strategies": (["aa", "bb"], lambda _, v: lines(strategies=v)),
}
SLOW = {
    "collect inputs": (["a", "bb"], lambda f, v: collect(f, v)),
    "collect ids": (["z", "y", "x"], lambda f, v: collect(f, ids=v)),
    "collect labels": (["1", "0", "0"], lambda f, v: collect(f, labels=v)),
    "collect classes": (["0", "1"], lambda f, v: collect(f, classes=v)),
    "start classes": (["ww", "zz"], lambda f, v: start(f, classes=v).classes),
    "drop models": (["aa", "bb"], lambda f, v: drop(f, models=v)),
    "drop items": (["i1", "i3"], lambda f, v: drop(f, items=v)),
    "race models": (["aa", "bb"], lambda f, v: race(f, v, ["i1", "i2"])),
    "race items": (["i1", "i2"], lambda f, v: race(f, ["aa", "bb"], v)),
    "simulate strategies": (["random", "uniform"], lambda _, v: simulate(v)),
    "simulate epsilon": ([0.4, 0.45], lambda _, v: simulate(epsilon=v)),
    "tune epsilon": ([0.4, 0.45], lambda _, v: tuned(v)),
}


@pytest.mark.parametrize(
    "argument", [*QUICK, *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)]
)
def test_every_container_means_the_same_or_is_refused(tmp_path, monkeypatch, argument):
    values, use = (QUICK | SLOW)[argument]
    folders, taken = (tmp_path / str(number) for number in itertools.count()), []

    def meaning(given):
        (folder := next(folders)).mkdir()
        monkeypatch.chdir(folder)
        return use(folder, given)

    expected = meaning(values)
    for name, container in CONTAINERS.items():
        if "frame" in name and argument in (
            "race models",
            "race items",
            "collect inputs",
            "load source",
        ):
            continue  # These take a table.
        try:
            found = meaning(container(values))
        except (jaxsel.InputError, FileNotFoundError):  # a string may be a path
            continue
        assert found == (meaning(values[:1]) if name == "string" else expected), name
        taken.append(name)
    assert "tuple" in taken


@pytest.mark.parametrize("argument", ["labels", "items", "prices", "costs"])
@pytest.mark.parametrize("container", CONTAINERS)
def test_a_bare_list_is_no_table(tmp_path, argument, container):
    given = {argument: CONTAINERS[container](["x", "y", "q"])}
    with pytest.raises((jaxsel.InputError, OSError)):
        start(tmp_path, **given)


def test_an_endless_generator_is_refused(tmp_path):
    with pytest.raises(jaxsel.InputError, match="items has more than 2,000 values"):
        jaxsel.race(max, range(1000), itertools.count(), tmp_path / "race")


@pytest.mark.parametrize("ids", [{"item_id": ["q1", "q2"]}, {}])
def test_a_race_takes_the_rows_of_a_frame(tmp_path, ids):
    items, path = pd.DataFrame(ids | {"answer": ["z", "z"]}, index=[5, 6]), tmp_path / "race"
    status = jaxsel.race(
        lambda model, row: model == row["answer"], list("az"), items, path, progress=False
    )
    assert (status.best, status.items) == ("z", 2)
    assert {grade.item_id for grade in jaxsel.Selection(path).grades()} <= set(
        ids.get("item_id", "56")
    )
