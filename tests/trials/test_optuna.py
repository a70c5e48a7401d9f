"""The audit of storages that Optuna itself wrote."""

import contextlib
import dataclasses
import json
import shutil
import sqlite3
import sys

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

import jaxsel
from experiments.audits import flags_study
from tests.helpers import command

ODD = r"$\undefined{$"  # matplotlib would fail on it as a formula


def loss(trial):
    rate = trial.suggest_float("rate", 1e-6, 1, log=True)
    penalty = trial.suggest_categorical(ODD, [None, ODD, "L2"])
    return (np.log10(rate) + 3) ** 2 + 20 * (penalty is None) + 1


def random_study(objective=loss, trials=12, **settings):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), **settings)
    study.optimize(objective, trials)
    return study


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """A folder with one study, which minimises, in both kinds of storage."""
    folder = tmp_path_factory.mktemp("storages")
    journal = JournalStorage(JournalFileBackend(str(folder / "journal.txt")))
    study = random_study(storage=journal, study_name="mine")
    study.tell(study.ask(), state=TrialState.FAIL)
    pruned = study.ask()
    pruned.report(-99.0, step=0)  # Optuna stores this as its value.
    study.tell(pruned, state=TrialState.PRUNED)
    study.ask()
    study.enqueue_trial({"rate": 0.1})
    database = optuna.storages.RDBStorage(f"sqlite:///{folder}/study.db")
    optuna.copy_study(from_study_name="mine", from_storage=journal, to_storage=database)
    database.engine.dispose()
    return folder, study


@pytest.fixture
def study(written, tmp_path, monkeypatch):
    """Copies the storages into the working folder, and returns their study."""
    monkeypatch.chdir(shutil.copytree(written[0], tmp_path, dirs_exist_ok=True))
    return written[1]


def said(*arguments, status=0):
    return " ".join(command("audit", *arguments, status=status).split())


def contents(folder):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}


def execute(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize("place", ["study.db", "sqlite:///study.db", "journal.txt"])
def test_a_storage_gives_its_studys_findings_and_is_left_alone(place, study, tmp_path):
    execute("study.db", "PRAGMA journal_mode = WAL" if "://" in place else "")
    before = contents(tmp_path)
    found = json.loads(command("audit", place, "--by", ODD, "--json"))
    assert contents(tmp_path) == before
    assert found == json.loads(json.dumps(dataclasses.asdict(jaxsel.audit(study, ODD))))
    assert found["left_out"] == {"failed": 1, "pruned": 1, "running": 1, "waiting": 1}
    assert (found["minimize"], found["trials"]) == (True, 12)
    assert min(group["best"] for group in found["groups"]) == study.best_value
    assert found["groups"][-1]["name"] == "None"


def test_the_direction_is_the_studys(study):
    assert "lower is better, as the study records" in said("journal.txt", "--minimize")
    assert "minimises value, and --maximize" in said("journal.txt", "--maximize", status=2)
    with pytest.raises(jaxsel.InputError, match="maximises value, and --minimize"):
        jaxsel.audit(random_study(direction="maximize"), minimize=True)


def test_pruning_is_warned_of(study):
    assert "A pruner stops poor trials" in said("journal.txt")


def test_one_of_several_objectives_is_named():
    def objective(trial):
        trial.set_user_attr("seconds", trial.number % 5)
        return (value := loss(trial)), -value

    study = random_study(objective, directions=["minimize", "maximize"])
    with pytest.raises(jaxsel.InputError, match=r"'values_1' \(maximised\)"):
        jaxsel.audit(study)
    low, high = (jaxsel.audit(study, score=score).groups[0].best for score in ("0", "values_1"))
    assert low == -high == min(trial.values[0] for trial in study.trials)
    other = jaxsel.audit(study, score="seconds", minimize=True)
    assert (other.groups[0].best, other.direction_recorded) == (0, False)
    with pytest.warns(optuna.exceptions.ExperimentalWarning):
        study.set_metric_names(["loss", "rate"])  # A hyperparameter has that name too.
    assert jaxsel.audit(study, score="rate").groups[0].best == high


def test_one_of_several_studies_is_named(study):
    journal = JournalStorage(JournalFileBackend("journal.txt"))
    optuna.create_study(storage=journal, study_name="new")
    assert "--study: 'mine', 'new'" in said("journal.txt", status=2)
    assert "Did you mean 'mine'" in said("journal.txt", "--study", "mien", status=2)
    assert "has no trials" in said("journal.txt", "--study", "new", status=2)
    assert "12 finished trials of the study 'mine'" in said("journal.txt", "--study", "mine")


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("absent.db", "No such file"),
        ("sqlite:///absent.db", "there is no file"),
        ("other.db", "not one that Optuna wrote"),
        ("cut.db", "cannot be read as an Optuna storage"),
        ("cut.log", "cannot be read as an Optuna storage"),
        ("future.log", "cannot be read as an Optuna storage"),
        ("notes.log", "not an Optuna storage"),
        ("study.db", "updating optuna"),
        ("nodriver://me:secret@/trials?password=secret", "cannot be read as an Optuna storage"),
    ],
)
def test_what_is_no_storage_is_refused_and_nothing_is_made(place, message, study, tmp_path):
    execute("other.db", "CREATE TABLE studies (name)")
    execute("study.db", "UPDATE alembic_version SET version_num = 'v99'")
    (tmp_path / "cut.db").write_bytes((tmp_path / "study.db").read_bytes()[:5000])
    (tmp_path / "cut.log").write_text('{"op_code":0,\n{}\n{}\n')
    (tmp_path / "future.log").write_text('{"op_code":999}\n')
    (tmp_path / "notes.log").write_text("Trial 0 finished")
    before = contents(tmp_path)
    printed = said(place, status=2)
    assert message in printed and "secret" not in printed
    assert contents(tmp_path) == before


def test_a_storage_needs_optuna(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    assert 'pip install ".[train]"' in said("study.db", status=2)


@pytest.mark.slow
@pytest.mark.parametrize(("setup", "flagged"), [("TPE", 2), ("random", 0)])
def test_tpe_is_flagged_without_variants(setup, flagged):
    objective = "4 families close (simulated)"
    assert sum(flags_study(objective, setup, seed) for seed in range(2)) == flagged


def test_only_a_real_grid_is_one_without_variants():
    single = jaxsel.audit(random_study(lambda trial: trial.suggest_float("x", 0, 1)))
    assert not single.whole_grid and single.adaptive_p_value is not None
    assert (single.comparison, single.groups[0].trials) == (None, 12)
    space = {"rate": [1e-4, 1e-3, 1e-2, 1e-1], ODD: [None, ODD, "L2"]}
    (grid := optuna.create_study(sampler=optuna.samplers.GridSampler(space))).optimize(loss)
    assert jaxsel.audit(grid).whole_grid
    assert "no hyperparameter" in jaxsel.audit(random_study(lambda trial: 1.0)).untested_because


def test_the_figure_has_every_finished_trial_in_its_range(study):
    finished = study.get_trials(states=[TrialState.COMPLETE])
    figure = jaxsel.plot_trials(study)
    panels = {axes.get_xlabel(): axes for axes in figure.axes}
    earlier, later = (line.get_xydata().tolist() for line in panels["rate"].lines)
    assert earlier + later == [[trial.params["rate"], trial.value] for trial in finished]
    assert len(earlier) == 6
    assert panels["rate"].get_xscale() == "log" and panels["rate"].get_xlim()[0] <= 1e-6
    counts = figure.axes[figure.axes.index(panels["rate"]) + 1]
    assert sum(bar.get_height() for bar in counts.patches) == 12
    assert panels["Finished trial"].lines[-1].get_ydata()[-1] == study.best_value
    assert [label.get_text() for label in panels[ODD].get_xticklabels()] == [ODD, "L2", "None"]


def test_the_figure_is_written_and_replaces_nothing_unasked(study, tmp_path):
    (figure := tmp_path / "trials.pdf").write_text("mine")
    assert "--force" in said("journal.txt", "--figure", figure, status=2)
    assert ".png" in said("journal.txt", "--figure", "journal.txt", "--force", status=2)
    assert figure.read_text() == "mine"
    said("journal.txt", "--figure", figure, "--force")
    assert figure.read_bytes().startswith(b"%PDF")


@pytest.mark.filterwarnings("ignore")
def test_trials_that_break_a_constraint_are_left_out(tmp_path):
    def too_fast(trial):
        return -1e-9, np.float64(trial.params["rate"] - 1e-3)

    sampler = optuna.samplers.TPESampler(n_startup_trials=40, seed=0, constraints_func=too_fast)
    study = optuna.create_study(sampler=sampler)
    study.optimize(loss, 40)
    feasible = [trial.value for trial in study.trials if trial.params["rate"] <= 1e-3]
    study.trials_dataframe().to_csv(tmp_path / "trials.csv")
    for found in (jaxsel.audit(study), jaxsel.audit(tmp_path / "trials.csv", minimize=True)):
        assert found.left_out == {"infeasible": 40 - len(feasible)}
        assert found.groups[0].best == pytest.approx(min(feasible))
    assert "broke one of the study's constraints" in command("audit", tmp_path / "trials.csv")
