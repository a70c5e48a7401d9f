"""What users stored or wrote with a release goes on working.

Commit bed84df wrote everything in files/, from simulated data. as_read.json is what it read back.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxsel
from tests.helpers import WORDS, command, python, rows, write_rows

HERE = Path(__file__).parent
AS_READ = json.loads((HERE / "files/as_read.json").read_text())


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(HERE / "files", tmp_path / "files"))
    return Path.cwd()


def test_a_selection_opens_whole_and_goes_on(files):
    selection, data = jaxsel.Selection("selection.jaxsel"), jaxsel.load("collection.npz")
    assert (selection.labels(), selection.classes) == (AS_READ["labels"], AS_READ["classes"])
    status, then = selection.status(), AS_READ["status"]
    for key in ("best", "labels", "level", "tolerance", "pending", "skipped", "disputed"):
        assert getattr(status, key) == then[key]
    for key in ("candidate", "attempt", "open_rivals"):
        assert getattr(status.confirmation, key) == then["confirmation"][key]
    assert status.accuracy.estimate == then["accuracy"]["estimate"]
    batch = rows(files / "batch.csv")
    assert [(q.ticket, q.item_id, q.details["text"]) for q in selection.pending()] == [
        (row["ticket"], row["item_id"], row["text"]) for row in batch
    ]

    truth = dict(zip(data.ids, np.array(WORDS)[data.labels], strict=True))
    write_rows(files / "batch.csv", [row | {"label": truth[row["item_id"]]} for row in batch])
    assert "Stored 5 new labels" in command("tell", "selection.jaxsel", "batch.csv")
    while questions := selection.ask(100):
        selection.tell({question.item_id: truth[question.item_id] for question in questions})
    best = data.model_names[jaxsel.describe(data).accuracies.argmax()]
    assert (selection.status().best, selection.status().level) == (best, "certain")
    command("report", "selection.jaxsel")
    assert f"Take {best}" in (files / "report.html").read_text()


def test_both_forms_of_a_collection_open_whole(files):
    whole, part = jaxsel.load("collection.npz"), jaxsel.load("collection")
    assert {"collection.npz": whole.sha256, "collection": part.sha256} == AS_READ["sha256"]
    assert whole.source == part.source == "simulated"
    assert whole.class_names == part.class_names == tuple(WORDS)
    assert part.ids.tolist() == whole.ids[:20].tolist()
    probabilities = part.probabilities[np.arange(20)]
    np.testing.assert_array_equal(probabilities.argmax(axis=2), whole.predictions[:20, :3])
    np.testing.assert_array_equal(part.embeddings, probabilities[:, 0])


def test_results_give_the_summary_that_was_written_with_them(files):
    result = jaxsel.Result.load("run/results.npz")
    for now, then in zip(result.summary(), rows(files / "run/summary.csv"), strict=True):
        for key in ("labels_to_90", "labels_to_stay_90", "regret_100", "confirm_labels"):
            assert now[key] == pytest.approx(float(then[key]), rel=1e-5)
    assert result.runs["model_picker"].records.shape == (4, 2, 41, 6)


@pytest.mark.parametrize("folder", ["run", "trials"])
def test_a_run_can_be_gathered(files, folder):
    command("gather", folder)
    expected = [{"run": "."} | row for row in rows(files / folder / "summary.csv")]
    assert rows(files / folder / "gathered.csv") == expected


def test_a_finished_run_is_recognised_by_the_command_that_made_it(files):
    done = python(
        *("-m", "jaxsel.run", "dataset.path=collection.npz", "realisations=4", "pool_size=40"),
        *("strategies=[model_picker,bayes_picker]", "epsilon=[0.4,0.45]", "plots=false"),
        *("trace=true", "confirm=true", "own_stop=true", "hydra.run.dir=run", "resume=true"),
    )
    assert "finished already" in done.stdout, done.stderr


@pytest.mark.slow
def test_trials_are_still_written_as_they_were(files):
    settings = "task=samplers", "samplers=[random]", "trials=[4,8]", "repetitions=3", "plots=false"
    done = python("-m", "jaxsel.run", *settings, "hydra.run.dir=again")
    assert done.returncode == 0, done.stderr
    with np.load("trials/trials.npz") as then, np.load("again/trials.npz") as now:
        assert {key: now[key].tolist() for key in now} == {key: then[key].tolist() for key in then}


@pytest.mark.slow
def test_a_program_runs(tmp_path):
    done = python(HERE / "program.py", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
