import json

import hydra
import numpy as np
import pytest

import jaxsel
from jaxsel import config
from jaxsel.data.catalogue import CATALOGUE
from jaxsel.strategies.registry import STRATEGIES
from tests.helpers import python, rows, simulated_arrays

SMALL = ["realisations=4", "pool_size=50", "strategies=[model_picker]", "epsilon=[0.4,0.45]"]


def run(folder, *overrides):
    return python("-m", "jaxsel.run", f"hydra.run.dir={folder}", *overrides)


def compose(*overrides):
    config.register()
    with hydra.initialize_config_dir(str(config.FOLDER), version_base="1.3"):
        return config.typed(hydra.compose("config", list(overrides)))


def test_a_stand_in_runs_and_owns_up_everywhere(tmp_path):
    done = run(tmp_path / "a", "+experiment=emotion", *SMALL)
    assert done.returncode == 0, done.stderr
    assert "emotion (simulated)" in done.stdout
    assert "jaxsel data fetch emotion" in done.stderr

    record = json.loads((tmp_path / "a/run.json").read_text())
    assert record["dataset"]["source"] == "simulated"
    assert "jaxsel data fetch emotion" in record["dataset"]["note"]
    assert record["config"]["budget"] == 50
    assert [row["epsilon"] for row in rows(tmp_path / "a/summary.csv")] == ["0.4", "0.45"]
    assert [int(row["labels"]) for row in rows(tmp_path / "a/curves.csv")] == 2 * [*range(1, 51)]

    figures = jaxsel.plot(jaxsel.Result.load(tmp_path / "a/results.npz"))
    assert {file.stem for file in (tmp_path / "a").glob("*.png")} == set(figures)
    assert all("jaxsel data fetch emotion" in f.get_supxlabel() for f in figures.values())

    run(tmp_path / "b", "+experiment=emotion", "plots=false", *SMALL)
    for file in ("summary.csv", "curves.csv"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()


def test_a_users_file_names_the_run_and_its_name_stays_text(tmp_path):
    np.savez(tmp_path / "=$_{[b].npz", **simulated_arrays() | {"source": "real"})
    path = f"dataset.path='{tmp_path}/=$_{{[b].npz'"
    done = run(tmp_path / "out", path, "strategies=[random]", "realisations=2")
    assert "=$_{[b]: 2 pools of 60 items" in done.stdout, done.stderr
    (row,) = rows(tmp_path / "out/summary.csv")
    assert (row["dataset"], row["source"], row["epsilon"]) == ("'=$_{[b]", "real", "")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("epsilon=0.5", "epsilon must lie strictly between 0 and 0.5"),
        ("pool_size=20000", "pool_size is 20,000"),
        ("strategies=[modl_picker]", "Did you mean 'model_picker'"),
        ("realisations=many", "realisations=many"),
        ("realizations=3", "no key 'realizations'"),
        ("dataset.path=absent.npz", "absent.npz"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, override, message):
    done = run(tmp_path / "out", "dataset=emotion", override)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "out").exists()


def test_every_collection_and_strategy_has_its_config():
    for name in CATALOGUE:
        assert compose(f"+experiment={name}").dataset.name == name
    built = compose(f"strategies=[{','.join(STRATEGIES)}]").build_strategies()
    assert [s.variants for s in built] == [factory().variants for factory in STRATEGIES.values()]
    assert built == [factory() for factory in STRATEGIES.values()]


def test_the_command_starts_without_jax():
    check = "import sys, jaxsel.cli; sys.exit('jax' in sys.modules)"
    assert python("-c", check).returncode == 0


def test_every_public_name_resolves():
    assert [getattr(jaxsel, name).__name__ for name in jaxsel.__all__] == jaxsel.__all__
