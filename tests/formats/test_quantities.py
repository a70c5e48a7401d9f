"""A simulated regression, in every form."""

import numpy as np
import pandas as pd
import pytest

import jaxsel
from jaxsel import InputError

NUMBERS = np.array([[1.5, 2], [-1, 1234.25], [3, 3.125], [0.5, 7]])
LABELS = [1.75, -1, np.nan, 4]
WIDE = pd.DataFrame({"id": list("wxyz"), "a": NUMBERS[:, 0], "b": NUMBERS[:, 1], "label": LABELS})


def test_every_form_gives_the_same_numbers(write, tmp_path):
    long = WIDE.melt(["id", "label"], var_name="model", value_name="prediction")
    for model, step in (("a", 1), ("b", -1)):
        own = WIDE[["id", model, "label"]].rename(columns={model: "estimate"})
        write(f"runs/{model}.csv", own[::step].to_csv(index=False))
    arrays = {"item_ids": list("wxyz"), "model_names": ["a"], "predictions": NUMBERS[:, :1]}
    np.savez(tmp_path / "a.npz", **arrays)
    for source in (
        WIDE.assign(town=["Oslo", "Rome"] * 2),
        write("wide.csv", WIDE.to_csv(index=False, sep=";", decimal=",", na_rep="NA")),
        long,
        long.rename(columns={"prediction": "value"}),
        tmp_path / "runs",
        [tmp_path / "a.npz", tmp_path / "runs/b.csv"],
        {"predictions": NUMBERS, "labels": LABELS, "model_names": ["a", "b"]},
    ):
        collection = jaxsel.load(source, metric="mae")
        assert (collection.model_names, collection.predictions.dtype) == (("a", "b"), np.float64)
        np.testing.assert_array_equal(collection.predictions, NUMBERS)
        np.testing.assert_array_equal(collection.labels, LABELS)
    np.testing.assert_allclose(jaxsel.describe(collection).absolute_errors, [1.25, 412.8333333])


def test_whole_numbers_are_quantities_under_such_a_metric():
    counts = np.array([[3, 4], [10, 12]])
    for source in (counts, pd.DataFrame(counts, columns=["a", "b"])):
        assert jaxsel.load(source, metric="rmse").is_numeric
        np.testing.assert_array_equal(jaxsel.load(source, metric="rmse").predictions, counts)


@pytest.mark.parametrize(
    ("frame", "metric", "message"),
    [
        (WIDE, None, "--metric mae"),
        (WIDE.drop(columns="label"), None, "--metric mae"),
        (NUMBERS, None, "--metric mae"),
        (WIDE.assign(a=[1, None, 2, 3]), "mae", "'a' has no number in row 2"),
        (WIDE.assign(a=[1, 2, np.inf, 3]), "mae", "'a' has inf in row 3"),
        (WIDE.assign(a=["1,234", 2, 3, 4]), "mae", "row 1 has '1,234' as its value of 'a'"),
        (WIDE.assign(a=["$1", "$2", "$3", "$4"]), "mae", "Write a plain number"),
        (WIDE.rename(columns={"label": "actual"}), "mae", "may hold true labels"),
        (WIDE.assign(id=["w", "x", "y", "Mean"]), "mae", "seems to sum up"),
        (WIDE.assign(a="cat", b="dog"), "mae", "needs a column of numbers"),
    ],
)
def test_a_fault_in_numbers_is_named(frame, metric, message):
    with pytest.raises(InputError, match=message):
        jaxsel.load(frame, metric=metric)
