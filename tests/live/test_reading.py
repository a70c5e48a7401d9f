"""Additions are read as the selection's own files were."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxsel
from jaxsel.data.reading import Reading
from tests.helpers import command

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RELEASED = Path(__file__).parents[1] / "released/ac3a651"


@pytest.fixture(autouse=True)
def no_verdicts(monkeypatch):
    monkeypatch.setattr(jaxsel.Selection, "status", lambda self, **_: None)
    monkeypatch.setattr("jaxsel.cli.verdicts.print_status", lambda *_, **__: None)


def frame(ids, **models):
    return pd.DataFrame({"item_id": list(ids)} | models)


def stored(selection, what="predictions"):
    """By model, its classes or its scores on each item."""
    with selection._file.open() as (file, ledger):
        pool = file.whole_collection(ledger.classes)
    cells = (
        np.array(pool.class_names)[pool.predictions]
        if what == "predictions"
        else pool.probabilities[..., 1]
    )
    return {
        m: "".join(c) if what == "predictions" else c
        for m, c in zip(pool.model_names, cells.T.tolist(), strict=True)
    }


@pytest.mark.parametrize("loaded", [lambda table: table, jaxsel.load], ids=["table", "collection"])
def test_each_model_keeps_its_threshold(start, loaded):
    selection = start(jaxsel.load(frame("pq", a=[0.1, 0.3]), threshold=0.2))
    selection.add(loaded(frame("pq", b=[0.3, 0.7])))
    selection.add(frame("pq", c=[0.7, 0.9]), threshold=0.8)
    more = frame("r", a=[0.3], b=[0.3], c=[0.7])
    with pytest.raises(jaxsel.InputError, match=r"reads 'a' with the threshold 0\.2"):
        selection.add(more, threshold=0.5)
    selection.add(loaded(more))
    selection.add(loaded(frame("pqr", rule=[1, 0, 0])))
    assert stored(selection) == {"a": "011", "b": "111", "c": "010", "rule": "100"}


def test_the_positive_class_stays_under_accuracy_too(start):
    selection = start(frame("pq", a=[0.1, 0.9]), positive="0")
    selection.add(frame("pq", b=[0.2, 0.8]))
    assert stored(selection) == {"a": "10", "b": "10"}


@pytest.mark.parametrize("loaded", [lambda table: table, jaxsel.load], ids=["table", "collection"])
def test_a_class_map_stays_with_its_model(start, loaded):
    swapped = {"b": {"x": "y", "y": "x"}}
    selection = start(jaxsel.load(frame("pqr", a=list("xyz"), b=list("yxz")), class_map=swapped))
    selection.add(loaded(frame("st", a=list("xz"), b=list("yz"))))
    selection.add(loaded(frame("u", a=["z"], b=["z"])))
    assert stored(selection) == {"a": "xyzxzz", "b": "xyzxzz"}
    selection.drop(models=["b"])
    selection.add(loaded(frame("pqrstu", b=list("xxxxxx"))))
    assert stored(selection)["b"] == "xxxxxx"


def test_the_columns_of_ids_and_labels_stay(tmp_path):
    for name, ids in (("first", "pq"), ("second", "rs")):
        table = pd.DataFrame(
            {"key": list(ids), "a": list("xy"), "b": list("xx"), "ours": list("xy")}
        )
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    path, options = tmp_path / "pick", ("--id", "key", "--label-column", "ours")
    command("start", tmp_path / "first.csv", "--into", path, *options)
    command("add", path, tmp_path / "second.csv")
    selection = jaxsel.Selection(path)
    selection.add(frame("pqrs", c=list("yyyx")))
    assert (list(stored(selection)), selection.labels()) == (
        list("abc"),
        dict(zip("pqrs", "xyxy", strict=True)),
    )


def test_the_logged_metric_stays(tmp_path):
    logs = Path(__file__).parents[1] / "formats/logs/lm_eval"
    large, small = (next(logs.glob(f"{size}/samples_choose*")) for size in ("large", "small"))
    options = {"grade": (0, 1), "logged_metric": "acc_norm"}
    selection = jaxsel.Selection.start(jaxsel.load(large, **options), tmp_path / "pick")
    selection.add(small)
    by_norm, by_acc = (
        jaxsel.load(small, grade=(0, 1), logged_metric=m).scores for m in ("acc_norm", "acc")
    )
    assert (
        [g.grade for g in selection.grades() if g.model == "small"]
        == by_norm.ravel().tolist()
        != by_acc.ravel().tolist()
    )


def test_scores_for_auc_are_kept_as_they_were_given(start):
    first = jaxsel.load(
        frame("pqr", a=[10.5, 30.5, 20.5], b=[0.1, 1 - 1e-9, 0.7]), metric="roc_auc"
    )
    selection = start(first.take(np.arange(2)), metric="roc_auc")
    selection.add(first.take(np.array([2])))
    selection.add(frame("s", a=[0.5], b=[1 - 1e-10]))
    assert stored(selection, "scores") == {
        "a": [10.5, 30.5, 20.5, 0.5],
        "b": [0.1, 1 - 1e-9, 0.7, 1 - 1e-10],
    }
    with pytest.raises(jaxsel.InputError, match="'a' has another output on 'p'"):
        selection.add(frame("pt", a=[1.5, 2.5], b=[0.1, 0.2]))


def test_equal_scores_in_two_precisions_tie(start):
    selection = start(jaxsel.load(frame("pq", a=[0.7, 0.2])), metric="roc_auc")
    assert "compared as float32" in " ".join(selection.add(frame("r", a=[0.7])))
    first, _, last = stored(selection, "scores")["a"]
    assert first == last


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_a_models_word_for_the_unnamed_class_is_that_class(start, metric):
    selection = start(frame("pq", a=[0.1, 0.9]), positive="fraud", metric=metric)
    selection.add(frame("pq", b=[0.2, 0.3], label=["ok", "fraud"]))
    selection.add(frame("pq", c=[0.2, 0.3]), positive="ok")
    selection.add(jaxsel.load(frame("pq", d=[0.7, 0.3]), positive="ok"))
    assert selection.labels() == {"p": "not fraud", "q": "fraud"}
    assert selection.classes == ["fraud", "not fraud"]
    both = {"a": "not fraudfraud", "b": "not fraudnot fraud", "c": "fraudfraud"}
    assert stored(selection) == both | {"d": both["a"]}
    with pytest.raises(jaxsel.InputError, match="whether 'fine' means 'not fraud'"):
        selection.add(frame("pq", e=[0.2, 0.3], label=["fine", "fraud"]))


def test_the_unnamed_class_is_the_selections_other_one(start):
    selection = start(frame("pq", a=list("xy"), b=list("yy")))
    selection.add(jaxsel.load(frame("pq", c=[0.9, 0.2]), positive="x"))
    assert (selection.classes, stored(selection)["c"]) == (["x", "y"], "xy")
    unnamed = start(frame("pq", a=[0.1, 0.9]), positive="x")
    unnamed.add(frame("pq", b=list("ox")))
    assert stored(unnamed)["a"] == stored(unnamed)["b"]


def test_a_threshold_for_the_other_class_is_the_same_one(start):
    selection = start(frame("pq", a=[0.2, 0.4]), threshold=0.3)
    with pytest.warns(UserWarning, match=r"A score of 0\.7 or more predicts '0'"):
        selection.add(frame("r", a=[0.6]), positive="0")
    selection.add(frame("s", a=[0.8]), positive="0", threshold=0.7)
    assert stored(selection) == {"a": "0110"}


def test_saying_that_there_was_no_threshold_keeps_a_models_own_predictions(start, monkeypatch):
    unrecorded = Reading(unrecorded=["threshold"])
    monkeypatch.setattr("jaxsel.live.pool.contents.reading_of", lambda *_: unrecorded)
    selection = start(frame("pqr", a=[0, 1, 1], a_score=[0.1, 0.2, 0.3], b=[0.25, 0.3, 0.9]))
    selection.add(frame("st", a=[0, 1], a_score=[0.05, 0.4], b=[0.4, 0.6]), threshold=0.5)
    assert stored(selection) == {"a": "01101", "b": "00101"}


def released(name, folder):
    return jaxsel.Selection(shutil.copy(RELEASED / f"{name}.jaxsel", folder))


def test_a_released_selection_asks_for_its_threshold_once(tmp_path):
    selection, scores = (
        released("threshold", tmp_path),
        pd.read_csv(RELEASED / "scores_of_good.csv"),
    )
    with pytest.raises(jaxsel.InputError, match="Give the --threshold that it was started with"):
        selection.add(scores)
    with pytest.raises(jaxsel.InputError, match="does not give the selection's own predictions"):
        selection.add(frame("z", fair=[0.4], poor=[0.4]), threshold=0.5)
    selection.add(scores, threshold=0.3)
    selection.add(scores.rename(columns={"good": "copy"}))
    expected = "".join("01"[score >= 0.3] for score in scores["good"])
    assert stored(selection)["good"] == stored(selection)["copy"] == expected


def test_a_released_selection_asks_for_all_scores_before_it_ranks_new_ones(tmp_path):
    selection, whole = released("auc", tmp_path), pd.read_csv(RELEASED / "all_margins.csv")
    with pytest.raises(jaxsel.InputError, match="the scores of all items, old and new"):
        selection.add(RELEASED / "more_margins.csv")
    with pytest.raises(jaxsel.InputError, match="'good' ranks the items otherwise"):
        selection.add(whole.assign(good=whole["poor"]))
    selection.add(whole[:55])
    selection.add(whole[55:])
    assert stored(selection, "scores") == whole.drop(columns="item_id").to_dict("list")


def test_a_released_selection_asks_for_a_class_map_that_seems_to_be_missing(tmp_path):
    selection = released("prices", tmp_path)
    more = frame("yz", good=["cat", "dog"], fair=["cat", "dog"], poor=["cat", "LABEL_1"])
    with pytest.raises(jaxsel.InputError, match=r"'poor' predicts 'LABEL_1'.*--class-map"):
        selection.add(more)
    selection.add(jaxsel.load(more, class_map={"poor": {"LABEL_1": "dog"}}))
    assert stored(selection)["poor"].endswith("catdog")


def test_a_released_selection_asks_about_a_model_that_swaps_its_classes(tmp_path):
    selection, said = released("prices", tmp_path), ["cat", "dog", "eel"] * 20
    more = frame(map(str, range(60)), good=said, fair=said, poor=["dog", "cat", "eel"] * 20)
    with pytest.raises(jaxsel.InputError, match="'poor' swaps classes"):
        selection.add(more)
    selection.add(jaxsel.load(more[:59], class_map={"poor": {"cat": "dog", "dog": "cat"}}))
    selection.add(frame("z", good=["cat"], fair=["cat"], poor=["dog"]))
    assert stored(selection)["poor"].endswith("catdogcat")


def test_a_class_map_stays_with_the_labels_too(start):
    table = frame("pq", a=list("xy"), b=list("xx"), label=list("yx"))
    selection = start(jaxsel.load(table, class_map={"label": {"x": "y", "y": "x"}}))
    selection.add(table.assign(item_id=list("rs")))
    assert selection.labels() == dict(zip("pqrs", "xyxy", strict=True))
