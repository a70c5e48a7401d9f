import dataclasses
import io
import json
import shutil
import sys
import time
from pathlib import Path

import hydra
import numpy as np
import pytest

import jaxsel
from jaxsel import cli, config, console
from jaxsel.data.catalogue import CATALOGUE
from jaxsel.strategies.registry import STRATEGIES
from jaxsel.tasks import simulate
from jaxsel.tasks.common import Job, working_in
from tests.helpers import command, python, rows, simulated_arrays

SMALL = ["realisations=4", "pool_size=50", "strategies=[model_picker]", "epsilon=[0.4,0.45]"]


def run(folder, *overrides):
    return python("-m", "jaxsel.run", f"hydra.run.dir={folder}", *overrides)


def compose(*overrides):
    config.register()
    with hydra.initialize_config_dir(str(config.FOLDER), version_base="1.3"):
        return config.typed(hydra.compose("config", list(overrides)))


def begun(folder, task, data="0"):
    job = Job(task, folder, {"sha256": data})
    assert job.begin()
    return job


def finish(job, *names):
    """Ends a run whose files hold its seed."""
    with job.results() as scratch:
        for name in names:
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_text(str(job.task.seed))


def texts(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != "run.json")
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_run_prints_in_an_encoding_without_greek(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    done = run(tmp_path, "dataset=emotion", "plots=false", *SMALL)
    assert done.returncode == 0, done.stderr
    assert r"\u03b5" in done.stdout
    assert len(rows(tmp_path / "summary.csv")) == 2


def test_commands_print_in_an_encoding_without_greek(tmp_path, monkeypatch):
    (tmp_path / "猫.csv").write_text("id,λ,b\n1,猫,犬\n2,犬,犬\n3,猫,猫\n", encoding="utf-8")
    helps = [[entry.callback.__name__, "--help"] for entry in cli.app.registered_commands]
    for arguments in (["--help"], *helps, ["data", "list"], ["inspect", f"{tmp_path}/猫.csv"]):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
        monkeypatch.setattr(sys, "argv", ["jaxsel", *arguments])
        with pytest.raises(SystemExit, match="0"):
            cli.main()
    assert rb"\u732b" in sys.stdout.buffer.getvalue()


def test_the_files_are_in_place_before_anything_is_printed(tmp_path, monkeypatch):
    task = compose("dataset=emotion", "strategies=[random]", "realisations=2", "plots=false")
    monkeypatch.setattr(simulate.terminal, "summary_table", lambda result: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        simulate.run(dataclasses.replace(task, pool_size=20), tmp_path)
    assert [row["strategy"] for row in rows(tmp_path / "summary.csv")] == ["random"]


def test_redirected_progress_is_a_plain_line_now_and_then(monkeypatch, capsys):
    monkeypatch.setattr(console, "_SECONDS_BETWEEN_LINES", 0.01)
    printed, deadline = "", time.monotonic() + 10
    with console.progress_bars(["a", "b", "c"], 2000) as advance:
        for name, done in [("a", 0), ("a", 2000), ("b", 0), ("b", 1500)]:
            advance(name, done)
        while "b: 1,500" not in printed and time.monotonic() < deadline:
            time.sleep(0.01)
            printed += capsys.readouterr().err
    assert printed.splitlines()[-1].startswith("b: 1,500 of 2,000 after 0:00:")


def test_a_cut_entry_in_the_compilation_cache_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    script = """
import pathlib, sys, jaxsel.cache
jaxsel.cache.keep_compilations()
import jax
jax.jit(lambda x: x + 1)(1)
(entry,) = pathlib.Path(sys.argv[1]).glob("jit__lambda*")
entry.write_bytes(entry.read_bytes()[:20])
jax.clear_caches()
print(jax.jit(lambda x: x + 1)(1), entry.stat().st_size > 20)
"""
    done = python("-c", script, tmp_path)
    assert (done.stdout, done.stderr) == ("2 True\n", "")


def test_runs_that_start_together_get_folders_of_their_own():
    config.register()
    with hydra.initialize_config_dir(str(config.FOLDER), version_base="1.3"):
        both = [hydra.compose("config", return_hydra_config=True).hydra for _ in range(2)]
    assert len({folder for each in both for folder in (each.run.dir, each.sweep.dir)}) == 4


def test_a_run_keeps_others_out_of_its_folder(tmp_path):
    refused = pytest.raises(jaxsel.InputError, match="another run is working")
    with working_in(tmp_path), refused, working_in(tmp_path):
        pass


@pytest.mark.slow
@pytest.mark.parametrize("is_finished", [True, False])
@pytest.mark.parametrize(
    ("overrides", "data", "difference"),
    [
        (
            ["strategies=[qdd]", "seed=1", "batch=2"],
            "0",
            "seed was 0 and is now 1; batch was 1 and is now 2",
        ),
        (["strategies=[qdd,amc]"], "0", "strategies.amc._target_ was not set"),
        (
            ["strategies=[qdd]", "strategies.qdd.beta=0.123"],
            "0",
            "strategies.qdd.beta was .* and is now 0.123",
        ),
        (["task=tune"], "0", "strategies.qdd._target_ was .* and is now not set"),
        (["strategies=[qdd]"], "1", "the data differ"),
    ],
)
def test_resuming_another_run_is_refused(tmp_path, is_finished, overrides, data, difference):
    job = begun(tmp_path, compose("strategies=[qdd]"))
    if is_finished:
        finish(job, "summary.csv")
    before = texts(tmp_path)
    with pytest.raises(jaxsel.InputError, match=difference):
        begun(tmp_path, compose("resume=true", *overrides), data)
    assert texts(tmp_path) == before


def test_a_key_that_a_record_lacks_counts_as_its_default(tmp_path):
    task = compose("strategies=[qdd]", "resume=true")
    finish(begun(tmp_path, task))
    record = json.loads((tmp_path / "run.json").read_text())
    settings = record["config"]
    del settings["batch"], settings["dataset"]["path"], settings["strategies"]["qdd"]["beta"]
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert not Job(dataclasses.replace(task, chunk_size=7), tmp_path, {"sha256": "0"}).begin()
    with pytest.raises(jaxsel.InputError, match="batch was not set and is now 2"):
        begun(tmp_path, dataclasses.replace(task, batch=2))


def test_a_rerun_replaces_the_earlier_files_and_keeps_the_users(tmp_path):
    finish(begun(tmp_path, config.Simulate()), "summary.csv", "gap.png", "a/0.npy", "b/0.npy")
    for name in ("notes.png", "trials.csv", "a/notes.txt"):
        (tmp_path / name).write_text("mine")
    begun(tmp_path, config.Simulate(seed=1))  # It is stopped, and then resumed.
    assert texts(tmp_path)["summary.csv"] == "0"
    finish(begun(tmp_path, config.Simulate(seed=1, resume=True)), "summary.csv", "trials.csv")
    users = dict.fromkeys(["notes.png", "trials-1.csv", "a/notes.txt"], "mine")
    assert texts(tmp_path) == {"summary.csv": "1", "trials.csv": "1"} | users
    assert not (tmp_path / "b").exists()


@pytest.mark.parametrize("released", ["run", "trials"])
def test_a_rerun_replaces_a_run_whose_record_lists_no_files(tmp_path, released):
    folder = shutil.copytree(Path(__file__).parent / "released/files" / released, tmp_path / "out")
    (folder / "models.csv").write_text("mine")
    finish(begun(folder, config.Simulate(seed=1)), "summary.csv")
    assert texts(folder) == {"summary.csv": "1", "models.csv": "mine"}


def test_another_programs_record_is_not_overwritten(tmp_path):
    (tmp_path / "run.json").write_text("[]")
    with pytest.raises(jaxsel.InputError, match="not the record of a jaxsel run"):
        begun(tmp_path, config.Simulate())
    assert [file.read_text() for file in tmp_path.iterdir()] == ["[]"]


@pytest.mark.slow
def test_a_users_file_names_the_run_and_its_name_stays_text(tmp_path):
    np.savez(tmp_path / "=$_{[b].npz", **simulated_arrays() | {"source": "real"})
    path = f"dataset.path='{tmp_path}/=$_{{[b].npz'"
    done = run(tmp_path / "out", path, "strategies=[random]", "realisations=2")
    assert "=$_{[b]: 2 pools of 60 items" in done.stdout, done.stderr
    (row,) = rows(tmp_path / "out/summary.csv")
    assert (row["dataset"], row["source"], row["epsilon"]) == ("'=$_{[b]", "real", "")


@pytest.mark.slow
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


@pytest.mark.slow
def test_every_collection_and_strategy_has_its_config():
    for name in CATALOGUE:
        assert compose(f"+experiment={name}").dataset.name == name
    built = compose(f"strategies=[{','.join(STRATEGIES)}]").build_strategies()
    assert [s.variants for s in built] == [factory().variants for factory in STRATEGIES.values()]
    assert built == [factory() for factory in STRATEGIES.values()]


def test_one_strategy_can_appear_twice():
    twins = "+strategies.bold={strategy:model_picker,epsilon:0.3}", "+strategies.same.strategy=qdd"
    built = compose("strategies=[model_picker,qdd]", "epsilon=0.4", *twins).build_strategies()
    variants = {strategy.name: strategy.variants for strategy in built}
    assert variants["model_picker"] + variants["bold"] == [{"epsilon": 0.4}, {"epsilon": 0.3}]
    assert variants["same"] == variants["qdd"]
    with pytest.raises(jaxsel.InputError, match="Did you mean 'qdd'"):
        compose("+strategies.same.strategy=qd").build_strategies()


def test_a_missing_argument_is_named():
    assert "Missing argument" in command("status", status=2)


def test_the_command_starts_without_jax():
    check = "import sys, jaxsel.cli; sys.exit('jax' in sys.modules)"
    assert python("-c", check).returncode == 0


def test_every_public_name_resolves():
    names = [getattr(jaxsel, name).__name__.removeprefix("jaxsel.") for name in jaxsel.__all__]
    assert names == jaxsel.__all__
    assert set(STRATEGIES) <= set(names)
    assert command("--version") == f"jaxsel {jaxsel.__version__}\n"
