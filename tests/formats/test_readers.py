import json
import pickle

import numpy as np
import pytest

import jaxsel
from jaxsel.formats.collection_folder import write_folder

PREDICTIONS = np.array([[0, 1], [2, 2], [1, -1]])
LABELS = np.array([0, 2, 1])
WORDS = np.array(["cat", "dog", "eel", ""])


@pytest.mark.parametrize(
    "arrays",
    [
        {"predictions": PREDICTIONS, "labels": LABELS},
        {"Predictions": PREDICTIONS, "LABELS": LABELS[:, None]},
        {"predictions": np.where(PREDICTIONS < 0, np.nan, PREDICTIONS), "labels": 1.0 * LABELS},
        {
            "predictions": np.where(PREDICTIONS < 0, -1, 10 * PREDICTIONS + 1),
            "labels": 10 * LABELS + 1,
        },
        {"predictions": WORDS[PREDICTIONS], "labels": WORDS[LABELS].astype("S")},
        {"predictions": PREDICTIONS, "labels": WORDS[LABELS], "class_names": WORDS[:3]},
    ],
)
def test_ways_of_saving_an_npz_give_one_collection(tmp_path, arrays):
    np.savez(tmp_path / "pets.npz", **arrays)
    collection = jaxsel.load(tmp_path / "pets.npz")
    assert (collection.name, collection.source) == ("pets", "real")
    np.testing.assert_array_equal(collection.predictions, PREDICTIONS)
    np.testing.assert_array_equal(collection.labels, LABELS)


def test_both_folder_forms_hold_the_same_collection(tmp_path):
    pair, per_model = tmp_path / "pair", tmp_path / "per_model"
    probabilities = np.random.default_rng(0).dirichlet(np.ones(3), (3, 2))
    pair.mkdir()
    np.save(pair / "predictions.npy", PREDICTIONS)
    np.save(pair / "oracle.npy", LABELS)
    for key, array in {"predictions": PREDICTIONS, "probabilities": probabilities}.items():
        (per_model / key).mkdir(parents=True)
        for model in range(2):
            np.save(per_model / key / f"{model}.npy", array[:, model])
    np.save(per_model / "labels.npy", LABELS)
    (per_model / "manifest.json").write_text(json.dumps({"format": 1, "model_names": ["a", "b"]}))

    collection = jaxsel.load(per_model)
    assert collection.sha256 == jaxsel.load(pair).sha256
    pool = collection.pool(np.array([2, 0]), extras=["probabilities"])
    np.testing.assert_array_equal(pool.probabilities, probabilities[[2, 0]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": LABELS[:2]}, "labels has the shape .* 3 items"),
        ({"predictions": PREDICTIONS / 4}, "between 0 and 1"),
        ({"predictions": PREDICTIONS.astype(object)}, "pickled"),
        ({"predictions": np.zeros((3, 2, 3))}, "sum to 0, not 1"),
        ({"labels": LABELS + 7}, "no class in common"),
        ({"labels": WORDS[LABELS]}, "add class_names"),
        ({"model_names": ["a", "a"]}, "repeats 'a'"),
        ({"probabilities": np.full((3, 2, 3), -2.0)}, "softmax"),
        ({"model_names": [b"caf\xe9", b"b"]}, "not UTF-8"),
        ({"format": 2}, "format is 2"),
    ],
)
def test_a_fault_in_the_arrays_names_the_file(tmp_path, changes, message):
    np.savez(tmp_path / "bad.npz", **{"predictions": PREDICTIONS, "labels": LABELS} | changes)
    with pytest.raises(jaxsel.InputError, match=f"bad.npz: .*{message}"):
        jaxsel.load(tmp_path / "bad.npz")


def test_truncated_and_pickled_files_are_refused(tmp_path):
    np.savez(tmp_path / "whole.npz", predictions=PREDICTIONS)
    for content in ((tmp_path / "whole.npz").read_bytes()[:-30], pickle.dumps(PREDICTIONS), b""):
        (tmp_path / "bad.npz").write_bytes(content)
        with pytest.raises(jaxsel.InputError, match=r"bad.npz: .*truncated, pickled"):
            jaxsel.load(tmp_path / "bad.npz")

    np.save(tmp_path / "predictions.npy", PREDICTIONS)
    (tmp_path / "predictions.npy").write_bytes((tmp_path / "predictions.npy").read_bytes()[:-8])
    with pytest.raises(jaxsel.InputError, match=r"predictions.npy is truncated"):
        jaxsel.load(tmp_path)


def test_more_models_than_open_files(tmp_path):
    resource = pytest.importorskip("resource")
    columns = [(np.array([model % 2]), np.eye(2)[[model % 2]]) for model in range(300)]
    write_folder(tmp_path, [f"m{model}" for model in range(300)], ["cat", "dog"], columns, {})
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        pool = jaxsel.load(tmp_path).pool(extras=["probabilities"])
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert pool.probabilities.argmax(2).tolist() == pool.predictions.tolist() == [[0, 1] * 150]


def test_a_large_stand_in_points_to_a_small_real_collection():
    with pytest.warns(UserWarning, match="fetch cifar10_low\n.* small .* jaxsel data fetch pacs"):
        jaxsel.load("cifar10_low")


def test_a_stored_collection_comes_before_its_stand_in(data_folder):
    with pytest.warns(UserWarning, match="Simulated .* jaxsel data fetch emotion"):
        assert jaxsel.load("emotion").source == "simulated"
    data_folder.mkdir()
    np.savez(data_folder / "emotion.npz", predictions=PREDICTIONS)
    assert jaxsel.load("emotion").source == "real"
    with pytest.raises(jaxsel.InputError, match="jaxsel data fetch cola"):
        jaxsel.load("cola")
