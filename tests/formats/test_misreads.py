"""Files that could be read in a wrong way are read rightly, or draw a refusal or a warning."""

import warnings

import numpy as np
import pandas as pd
import pytest

import jaxsel
from jaxsel import InputError
from jaxsel.kinds.registry import diagnose

IDS = [f"k{number}" for number in range(6)]
TRUTH = ["ash", "elm", "elm", "fir", "ash", "fir"]
GUESS = ["ash", "ash", "elm", "fir", "elm", "fir"]
SCORES = [0.15, 0.25, 0.35, 0.45, 0.55, 0.65]


@pytest.fixture
def folder(write, tmp_path):
    """Writes a file for each keyword, from its columns, and returns their folder."""

    def with_files(**files):
        for name, columns in files.items():
            write(f"runs/{name}.csv", pd.DataFrame(columns).to_csv(index=False))
        return tmp_path / "runs"

    return with_files


def quietly(source, **hints):
    with warnings.catch_warnings(action="error"):
        return jaxsel.load(source, **hints)


@pytest.mark.parametrize("truth", ["y_true", "target", "label", "expected"])
@pytest.mark.parametrize("score", ["score", "p"])
def test_true_labels_beside_a_score_are_no_predictions(folder, truth, score):
    columns = {"id": IDS, truth: [0, 1, 0, 0, 1, 1], score: SCORES}
    with pytest.warns(UserWarning, match="Read as scores|is left out") as notes:
        collection = jaxsel.load(folder(a=columns, b=columns | {score: SCORES[::-1]}))
    assert collection.predictions.T.tolist() == [[0, 0, 0, 0, 1, 1], [1, 1, 0, 0, 0, 0]]
    assert collection.labels is not None or "--label-column" in str(notes[-1].message)


def test_a_label_and_its_score_are_a_prediction_where_the_files_differ(folder):
    columns = {"id": IDS, "label": TRUTH, "score": SCORES}
    assert quietly(folder(a=columns, b=columns | {"label": GUESS})).model_names == ("a", "b")


def test_no_column_of_classes_is_dropped_without_a_word(folder):
    one = {"id": IDS, "pred": TRUTH}
    assert quietly(folder(a=one, b=one | {"later": GUESS})).model_names == ("a", "pred", "later")
    with pytest.warns(UserWarning, match="Left out.*'later'"):
        assert jaxsel.load(folder(a=one | {"later": GUESS})).model_names == ("a", "b")


@pytest.mark.parametrize(
    ("index", "ids"), [([4, 2, 0, 1, 5, 3], "420153"), (range(6), "012345"), ([7] * 6, "012345")]
)
def test_an_index_that_does_not_count_the_rows_holds_the_ids(index, ids):
    frame = pd.DataFrame({"index": index, "a": TRUTH, "b": GUESS})
    assert jaxsel.load(frame).ids.tolist() == list(ids)


@pytest.mark.parametrize("name", ["text", "image", "split", "reference", "gold"])
def test_a_name_from_a_file_or_a_model_column_is_a_model(folder, name):
    columns = {"id": IDS, "text": [f"tree {key}" for key in IDS], "prediction": TRUTH}
    files = {"a": columns, name: columns | {"prediction": GUESS}}
    long = pd.concat(pd.DataFrame(own).assign(model=model) for model, own in files.items())
    for collection in map(quietly, (folder(**files), long)):
        assert collection.model_names == ("a", name)
        assert [texts[0] for texts in collection.details.values()] == ["tree k0"]


def test_a_column_named_as_content_that_holds_classes_needs_a_role():
    frame = pd.DataFrame({"a": TRUTH, "text": GUESS, "audio": GUESS})
    with pytest.raises(InputError, match="--models a,text,audio"):
        jaxsel.load(frame)
    assert quietly(frame, models=["a", "text", "audio"]).num_models == 3


@pytest.mark.parametrize("name", ["ref", "human", "real", "expected", "x_gold", "correct_x"])
def test_a_name_that_may_be_a_models_is_taken_as_one(name):
    frame = pd.DataFrame({"a": TRUTH, name: GUESS})
    assert quietly(frame.assign(label=TRUTH)).model_names == ("a", name)
    with pytest.warns(UserWarning, match="is taken as a model"):
        assert jaxsel.load(frame).model_names == ("a", name)


def test_a_refusal_for_true_labels_gives_the_whole_option(folder):
    with pytest.raises(InputError, match=r"--models a,gold$"):
        jaxsel.load(pd.DataFrame({"a": GUESS, "gold": TRUTH}))
    runs = folder(a={"id": IDS, "label": GUESS}, gold={"id": IDS, "label": TRUTH})
    with pytest.raises(InputError, match=r"--models a,gold$"):
        jaxsel.load(runs)
    assert quietly(runs, label_column="gold").model_names == ("a",)


def test_lost_leading_zeros_are_named():
    with pytest.warns(UserWarning, match="Leading zeros.*'01', '1'"):
        jaxsel.load(pd.DataFrame({"a": ["01", "10", "11"], "b": [1, 10, 11]}))
    assert quietly(pd.DataFrame({"a": ["01", "1", "2"], "b": [1, 1, 2]})).num_classes == 3


@pytest.mark.parametrize(("items", "flawless"), [(29, []), (30, ["model_1"])])
def test_a_model_that_matches_every_label_is_named(items, flawless):
    labels = np.arange(items) % 3
    arrays = {"predictions": np.column_stack([labels % 2, labels]), "labels": labels}
    found = diagnose(jaxsel.load(arrays))
    assert (found.flawless, len(found.warnings())) == (flawless, len(flawless))


@pytest.mark.parametrize(
    "shared",
    [
        {"id": range(6), "remark": [f"tree {key}" for key in IDS]},
        {"remark": ["so tall", "so tall", "so tall", "so old", "so old", "so thin"]},
        {"page": [1, 1, 2, 2, 3, 3], "line": [1, 2] * 3},
    ],
)
def test_a_shared_column_in_another_order_shows_a_wrong_join(folder, shared):
    turned = {name: cells if name == "id" else cells[::-1] for name, cells in shared.items()}
    with pytest.raises(InputError, match="but on other items"):
        jaxsel.load(folder(a=shared | {"pred": TRUTH}, b=turned | {"pred": TRUTH[::-1]}))


@pytest.mark.parametrize(("name", "start"), [("", 0), ("millis", 50)])
def test_row_numbers_and_latencies_are_no_ids(folder, name, start):
    first, second = {name: range(6), "pred": TRUTH}, {name: range(start, start + 6), "pred": GUESS}
    with pytest.warns(UserWarning, match="same order"):
        assert jaxsel.load(folder(a=first, b=second)).model_names == ("a", "b")


def test_what_a_folder_holds_besides_is_named(folder, write, tmp_path):
    runs = folder(a={"id": IDS, "pred": TRUTH}, b={"id": IDS, "pred": GUESS})
    write("runs/c.json", "[]")
    with pytest.warns(UserWarning, match="Not read: 'c.json'"):
        jaxsel.load(runs)
    with pytest.raises(InputError, match=r"To read its folders, give .*\*"):
        jaxsel.load(tmp_path)
    with pytest.raises(InputError, match="given twice"):
        jaxsel.load([runs / "a.csv", runs / "a.csv"])


def test_python_objects_work_or_get_a_message():
    array = np.array([[0, 1], [1, 1], [0, 0]])
    frame = pd.DataFrame(array)
    assert repr(jaxsel.load(frame, models=[1])) == "collection: 3 items, 1 model, 2 classes"
    assert jaxsel.load(frame, class_map={0: {0: 1}}).predictions[:, 0].tolist() == [1, 1, 1]
    assert jaxsel.load(frame.assign(vector=list(np.eye(3)))).model_names == ("0", "1")
    for hints in ({"models": [0, 1]}, {"class_map": {0: {0: 1}}}):
        with pytest.raises(InputError, match="model_0"):
            jaxsel.load(array, **hints)
    with pytest.raises(InputError, match=r"jaxsel\.load"):
        jaxsel.describe(array)
