"""Any sources are joined on their ids, and never by position where they share one."""

import numpy as np
import pytest

import jaxsel
from jaxsel.formats.collection_folder import write_folder

IDS = ["k1", "k2", "k3", "k4"]
PETS = ["cat", "dog", "dog", "cat"]
PROBABILITIES = np.random.default_rng(0).dirichlet(np.ones(3), (4, 3)).astype(np.float32)


def table(header, *columns, step=1):
    rows = list(zip(*columns, strict=True))[::step]
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


def by_model(collection):
    names = np.array([*collection.class_names, ""])
    return dict(zip(collection.model_names, names[collection.predictions].T.tolist(), strict=True))


def right_answers(collection):
    return (collection.predictions == collection.labels[:, None]).sum(axis=0).tolist()


@pytest.fixture
def collected(tmp_path):
    columns = [(PROBABILITIES[:, model].argmax(1), PROBABILITIES[:, model]) for model in range(3)]
    ids = {"item_ids": np.array(IDS)}
    write_folder(tmp_path / "collected", ["a", "b", "c"], ["dog", "cat", "eel"], columns, ids)
    return tmp_path / "collected"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("index,prediction", "index,prediction"),
        ("OrderNo,Guess", "OrderNo,Guess"),
        ("OrderNo,label", "OrderNo,label"),
        ("id,pred", "uid,Guess"),
        ("filename,answer", "filename,answer"),
    ],
)
def test_files_are_joined_on_the_column_that_they_share(write, first, second):
    pets = ["cat", "dog", "dog", "dog"]
    paths = (
        write("a.csv", table(first, IDS, pets)),
        write("b.csv", table(second, IDS, pets, step=-1)),
    )
    # Under a name such as "label", two columns that agree throughout would be taken for the truth.
    collection = jaxsel.load(paths, models=[name for name in ("label", "answer") if name in first])
    assert (collection.ids.tolist(), by_model(collection)) == (IDS, {"a": pets, "b": pets})


def test_texts_put_rows_together(write):
    texts, pets = [f"note {key}" for key in IDS], ["cat", "dog", "dog", "dog"]
    first = write("a.csv", table("text,prediction", texts, pets))
    second = write("b.csv", table("text,prediction", texts, pets, step=-1))
    assert by_model(jaxsel.load([first, second])) == {"a": pets, "b": pets}


def test_two_possible_ids_that_disagree_need_the_option(write):
    pets = ["cat", "dog", "dog", "dog"]
    first = write("a.csv", table(",ref,prediction", range(4), IDS, pets))
    second = write("b.csv", table(",ref,prediction", range(4), IDS[::-1], pets[::-1]))
    with pytest.raises(jaxsel.InputError, match=r"'ref'.*--id"):
        jaxsel.load([first, second])
    assert by_model(jaxsel.load([first, second], id="ref")) == {"a": pets, "b": pets}


def test_only_files_without_ids_are_joined_by_position(write):
    paths = [write(f"{name}.csv", table("prediction", PETS)) for name in "ab"]
    with pytest.warns(UserWarning, match="same order"):
        assert by_model(jaxsel.load(paths)) == {"a": PETS, "b": PETS}
    write("a.csv", table("uid,prediction", IDS, PETS))
    write("b.csv", table("uid,prediction", range(4), PETS))
    with pytest.raises(jaxsel.InputError, match="share 'uid'"):
        jaxsel.load(paths)


def test_predictions_that_all_differ_are_no_ids(write):
    first = write("a.csv", table("guess,label", "wxyz", "wxyz"))
    second = write("b.csv", table("guess,label", "xwyz", "wxyz"))
    with pytest.warns(UserWarning, match="same order"):
        assert right_answers(jaxsel.load([first, second])) == [4, 2]


@pytest.mark.parametrize("hints", [{"ignore": "p"}, {"models": "label"}])
def test_predictions_may_be_called_label(write, tmp_path, hints):
    for name, guesses in {"a": PETS, "b": ["cat"] * 4}.items():
        write(f"runs/{name}.csv", table("id,p,label,gold", IDS, [0.75] * 4, guesses, PETS))
    assert right_answers(jaxsel.load(tmp_path / "runs", label_column="gold", **hints)) == [4, 2]


def test_a_file_of_labels_never_passes_for_a_model(write, tmp_path, collected):
    write("runs/a.csv", table("id,prediction", IDS, PETS))
    write("runs/b.csv", table("id,prediction", IDS, ["cat"] * 4))
    key = write("runs/key.csv", table("id,label", IDS, PETS, step=-1))
    for source in (tmp_path / "runs", [collected, key]):
        with pytest.raises(jaxsel.InputError, match=r"key, .* may hold true labels"):
            jaxsel.load(source)
    assert right_answers(jaxsel.load(tmp_path / "runs", label_column="label")) == [4, 2]
    labelled = jaxsel.load([collected, key], label_column="label")
    assert [labelled.class_names[label] for label in labelled.labels] == PETS
    np.testing.assert_array_equal(labelled.probabilities[np.arange(4)], PROBABILITIES)


def test_class_probabilities_are_named_as_such(write, tmp_path):
    for name in "ab":
        write(f"runs/{name}.csv", table("id,cat,dog", IDS, [0.25] * 4, [0.75] * 4))
    with pytest.warns(UserWarning, match="probabilities of 'cat', 'dog'"):
        assert by_model(jaxsel.load(tmp_path / "runs")) == {"a": ["dog"] * 4, "b": ["dog"] * 4}


def test_a_wide_table_takes_one_more_model(write):
    wide = write("wide.csv", table("id,a,b,label", IDS, PETS, ["cat"] * 4, PETS))
    more = write("c.csv", table("item_id,prediction", IDS, ["dog", "dog", "dog", "cat"], step=-1))
    collection = jaxsel.load([wide, more])
    assert (collection.model_names, right_answers(collection)) == (("a", "b", "c"), [4, 2, 3])
    assert jaxsel.load([wide, more], models=["b", "c"]).model_names == ("b", "c")


def test_a_collected_folder_takes_a_table(write, collected):
    pets = ["cat", "dog", "dog", "eel"]
    more = write("d.csv", table("ref,guess", IDS, pets, step=-1))
    with pytest.warns(UserWarning, match="probabilities .* are left out"):
        collection = jaxsel.load([collected, more])
    assert by_model(collection) == by_model(jaxsel.load(collected)) | {"d": pets}

    write("d.csv", table("id,guess", IDS, [0, 1, 1, 0]))
    with pytest.raises(jaxsel.InputError, match="--class-map"):
        jaxsel.load([collected, more])
    with pytest.warns(UserWarning, match="probabilities"):
        mended = jaxsel.load([collected, more], class_map={"d": {0: "cat", 1: "dog"}})
    assert by_model(mended)["d"] == PETS

    write("d.csv", table("id,guess", IDS[:3], pets[:3]))
    with pytest.raises(jaxsel.InputError, match="d has no row for the ids 'k4'"):
        jaxsel.load([collected, more])


def test_arrays_without_ids_are_joined_by_their_row_numbers(write, tmp_path):
    np.savez(tmp_path / "a.npz", predictions=np.array([["cat", "dog", "dog", "dog"]]).T)
    numbered = write("b.csv", table("index,guess", range(4), ["cat", "dog", "dog", "dog"], step=-1))
    bare = write("c.csv", table("guess", ["cat", "dog", "dog", "dog"]))
    for path in (numbered, bare):
        with pytest.warns(UserWarning, match="no ids"):
            assert jaxsel.load([tmp_path / "a.npz", path]).predictions.tolist()[0] == [0, 0]


def test_arrays_are_joined_with_their_probabilities(collected, tmp_path):
    own = PROBABILITIES[::-1, :1, ::-1]  # Model a, with its items and its classes reversed.
    arrays = {"item_ids": IDS[::-1], "class_names": ["eel", "cat", "dog"], "model_names": ["d"]}
    np.savez(tmp_path / "d.npz", predictions=own.argmax(2), probabilities=own, **arrays)
    collection = jaxsel.load([collected, tmp_path / "d.npz"], ignore="b")
    assert by_model(collection)["d"] == by_model(collection)["a"]
    rows = np.array([3, 0])
    np.testing.assert_array_equal(collection.probabilities[rows], PROBABILITIES[rows][:, [0, 2, 0]])


def test_picking_and_mending_models_keeps_their_probabilities(collected):
    swap = {"c": {"cat": "dog", "dog": "cat"}}
    collection = jaxsel.load(collected, models=["a", "c"], class_map=swap)
    expected = np.stack([PROBABILITIES[:, 0], PROBABILITIES[:, 2, [1, 0, 2]]], axis=1)
    np.testing.assert_array_equal(collection.pool(extras=["probabilities"]).probabilities, expected)
    np.testing.assert_array_equal(collection.predictions, expected.argmax(2))
    with pytest.raises(jaxsel.InputError, match="'z' is not one of a, b, c"):
        jaxsel.load(collected, models="z")
