import contextlib
import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest

import jaxsel
from jaxsel.live.answers import requests
from tests.helpers import WORDS, command, rows, simulated_arrays, simulated_scores, write_rows

DATA = simulated_arrays(items=80, models=6)
MODELS, IDS = np.array(list("fbdace")), np.array([f"i{n}" for n in range(80)])
TRUTH = dict(zip(IDS.tolist(), np.array(WORDS)[DATA["labels"]].tolist(), strict=True))
SCORES = simulated_scores(items=80, models=6, levels=3) / 3
NOISE = np.random.default_rng(0).random((80, 6, 4))


def part(kind, items, models):
    cells, said = np.ix_(items, models), DATA["predictions"]
    weights = NOISE + 2 * (said[:, :, None] == np.arange(4))
    arrays = {
        "classes": {"predictions": np.array(WORDS)[said][cells]},
        "probabilities": {
            "probabilities": (weights / weights.sum(axis=2, keepdims=True))[cells],
            "class_names": WORDS,
        },
        "numbers": {"predictions": (said + NOISE[:, :, 0])[cells]},
        "grades": {"outputs": SCORES.astype(str)[cells], "scale": (0, 1)},
    }[kind]
    arrays |= {"model_names": MODELS[models], "item_ids": IDS[items]}
    return jaxsel.load(arrays, metric="mae" if kind == "numbers" else None)


def answer(kind, question):
    if kind == "grades":
        return question.details["output"]
    label = TRUTH[question.item_id]
    return WORDS.index(label) + 0.5 if kind == "numbers" else label


@pytest.mark.parametrize(
    "kind",
    [
        "classes",
        *(pytest.param(k, marks=pytest.mark.slow) for k in ("probabilities", "numbers", "grades")),
    ],
)
@pytest.mark.filterwarnings("ignore:Read as the probabilities")
def test_after_any_changes_it_is_a_fresh_selection_with_the_same_labels(kind, tmp_path):
    rng, items, models, told = np.random.default_rng(1), list(range(50)), [0, 1, 2, 3], {}
    options = {"strategy": "uniform"} | ({"metric": "mae"} if kind == "numbers" else {})
    selection = jaxsel.Selection.start(part(kind, items, models), tmp_path / "pick", **options)
    for step in range(8):
        out = selection.ask(6, uniform=kind != "grades")
        write_rows(
            tmp_path / "out.csv",
            [{"ticket": q.ticket, "item_id": q.item_id, "label": answer(kind, q)} for q in out],
        )
        if step % 4 == 0:
            gone = [*rng.choice(items, 8, replace=False), int(out[0].item_id[1:].split("#")[0])]
            selection.drop(items=IDS[gone])
            items = [item for item in items if item not in gone]
        elif step % 4 == 1:
            models.append(new := next(k for k in reversed(range(6)) if k not in models))
            selection.add(part(kind, rng.permutation(80), [new]))
        elif step % 4 == 2:
            selection.drop(models=[MODELS[models.pop(0)]])
        else:
            items += (new := [item for item in range(80) if item not in items][:20])
            selection.add(part(kind, new, models[::-1]))
        receipt = selection.tell(tmp_path / "out.csv")
        assert len(receipt.stored) + len(receipt.passed_over) == 6
        told |= {q.item_id: answer(kind, q) for q in out if q.item_id in receipt.stored}

    labels = selection.labels()
    if kind == "grades":
        for item_id, model, grade, _ in selection.grades():
            assert grade == SCORES[int(item_id[1:]), MODELS.tolist().index(model)]
    else:
        assert labels == {key: str(label) for key, label in told.items() if key in IDS[items]}
    fresh = jaxsel.Selection.start(
        part(kind, items, models), tmp_path / "new", labels=labels, **options
    )
    assert jaxsel.Selection(selection.path).status() == selection.status() == fresh.status()


@pytest.mark.slow
def test_what_a_change_invalidates_is_withdrawn_and_said(tmp_path):
    selection = jaxsel.Selection.start(part("classes", range(80), [0, 1]), tmp_path / "pick")
    selection.tell({q.item_id: TRUTH[q.item_id] for q in selection.ask(20, uniform=True)})
    selection.confirm()
    column = [{"item_id": key, "prediction": label.upper()} for key, label in TRUTH.items()]
    printed = command("add", selection.path, write_rows(tmp_path / "oracle.csv", column))
    assert "is withdrawn, as it was about the old pool" in printed
    assert "The uniform sample is carried on" in printed
    status = selection.status()
    assert (status.best, status.confirmation, status.accuracy.estimate) == ("oracle", None, 1)
    selection.confirm()
    assert selection.status().confirmation.attempt == 2

    labelled = list(selection.labels())[:2]
    (tmp_path / "gone.txt").write_text("\n".join(labelled))
    printed = command("drop", selection.path, "--items", tmp_path / "gone.txt")
    assert "The uniform sample is withdrawn" in printed
    assert (selection.status().labels, selection.status().accuracy) == (18, None)
    assert selection.tell({labelled[0]: "cat"}).passed_over == labelled[:1]
    with pytest.raises(jaxsel.InputError, match="--pass-over"):
        selection.tell({"never": "cat"})
    assert selection.tell({"never": "cat"}, pass_over=True).passed_over == ["never"]


def test_a_replaced_models_outputs_do_not_get_the_old_ones_grades(tmp_path):
    old = {"outputs": [["x", "y"]] * 3, "model_names": ["a", "b"], "scale": (0, 1)}
    selection = jaxsel.Selection.start(old, tmp_path / "pick", strategy="uniform")
    out = selection.ask(6)
    selection.drop(models=["b"])
    selection.add(old | {"outputs": [["z"]] * 3, "model_names": ["b"]})
    batch = write_rows(tmp_path / "out.csv", [{"ticket": q.ticket, "grade": 1} for q in out])
    for answers in (batch, {q.item_id: 1 for q in out}):
        assert len(selection.tell(answers).passed_over) == 3
    assert {found.model for found in selection.grades()} == {"a"}
    scored = old | {"model_names": ["a", "c"], "scores": [[0, 1]] * 3}
    assert "3 scores differ from earlier grades" in " ".join(selection.add(scored))


def test_an_item_comes_back_with_its_ticket_and_its_corrections(tmp_path):
    selection = jaxsel.Selection.start(part("classes", range(80), [0, 1]), tmp_path / "pick")
    first, second = selection.ask(2, uniform=True)
    old = write_rows(tmp_path / "old.csv", [{"ticket": first.ticket, "label": "cat"}])
    selection.tell(old)
    selection.undo(first.item_id)
    selection.drop(items=[first.item_id, second.item_id])
    selection.add(part("classes", range(80), [0, 1]))
    late = write_rows(tmp_path / "late.csv", [{"ticket": second.ticket, "label": "dog"}])
    assert selection.tell(old).outdated == [first.item_id]
    assert selection.tell(late).stored == [second.item_id]


def test_a_change_that_cannot_be_made_changes_nothing(tmp_path):
    start = part("classes", range(50), [0, 1])
    selection = jaxsel.Selection.start(start, tmp_path / "pick", prices={"f": 1, "b": 2})
    before = selection.path.read_bytes()
    other = {"predictions": [["cat", "cat"]] * 51, "model_names": ["f", "b"], "item_ids": IDS[:51]}
    foreign = {"predictions": [["x"]] * 50, "item_ids": IDS[:50]}
    for given, message in [
        (part("classes", range(49), [2]), "'d' has no row for the ids 'i49'"),
        (part("classes", range(50, 60), [0]), "need the predictions of 'b'"),
        (part("classes", range(50), [2]), "give --prices for 'd'"),
        (part("numbers", range(50), [2]), "holds classes, and these are numbers"),
        (start, "no new model and no new item"),
        (other, "has another output on"),
        (foreign, "--class-map"),
    ]:
        with pytest.raises(jaxsel.InputError, match=message):
            selection.add(given)
    for what, message in [
        ({"models": ["f", "b"]}, "leave no model"),
        ({"models": ["g"]}, "'g' is not one of"),
        ({"items": ["i50"]}, "no items with the ids 'i50'"),
        ({}, "name the models"),
    ]:
        with pytest.raises(jaxsel.InputError, match=message):
            selection.drop(**what)
    assert selection.path.read_bytes() == before


def test_a_released_selection_changes_and_gets_a_newer_format(tmp_path):
    files = Path(__file__).parent.parent / "released/files"
    path = shutil.copy(next(files.rglob("selection.jaxsel")), tmp_path)
    selection = jaxsel.Selection(path)
    labels, pending = selection.labels(), selection.pending()
    selection.drop(models=selection.settings.models[:1])
    assert (selection.labels(), selection.pending()) == (labels, pending)
    command("export", path, "--out", tmp_path / "labels.csv")
    assert len(rows(tmp_path / "labels.csv")) == len(labels)
    with contextlib.closing(sqlite3.connect(path)) as connection:
        assert connection.execute("PRAGMA user_version").fetchone() == (4,)


def test_a_cancelled_ticket_stays_with_its_item_when_others_are_dropped(selection, truth, tmp_path):
    *kept, gone = sorted(selection.ask(5), key=lambda question: question.item_id, reverse=True)
    with selection._file.open(writing=True) as (stored, ledger):
        stored.append(requests.cancelled(ledger, ledger.pending))
    selection.drop(items=[gone.item_id])
    late = [{"ticket": q.ticket, "label": truth[q.item_id]} for q in (*kept, gone)]
    assert selection.tell(write_rows(tmp_path / "late.csv", late)).passed_over == [gone.ticket]
    assert selection.labels() == {q.item_id: truth[q.item_id] for q in kept}
