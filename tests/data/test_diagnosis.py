"""Warnings about simulated collections."""

import json

import numpy as np
import pytest

import jaxsel
from jaxsel.kinds.registry import diagnose
from tests.helpers import command


def votes(rare, labelled=False):
    truth = np.where(np.arange(100) < rare, "fraud", "ok")
    predictions = np.column_stack([truth, np.roll(truth, 1), np.roll(truth, -1)])
    return {"predictions": predictions} | ({"labels": truth} if labelled else {})


@pytest.mark.parametrize(("labelled", "basis"), [(False, "votes"), (True, "labels")])
def test_a_rare_class_draws_a_warning_under_accuracy_alone(labelled, basis):
    collection = jaxsel.load(votes(3, labelled))
    warning = diagnose(collection).warnings()[-1]
    assert "always answering 'ok' would score about 97%" in warning
    assert basis in warning
    assert "--metric f1 --positive fraud" in warning
    assert diagnose(collection, "f1").imbalance is None
    assert diagnose(jaxsel.load(votes(30, labelled))).imbalance is None


def test_inspect_takes_numbers_and_names_a_column_in_other_units(tmp_path):
    numbers = np.arange(-1.0, 39)[:, None] + np.random.default_rng(0).normal(size=(40, 4))
    np.savez(tmp_path / "n.npz", predictions=numbers * [1, 1, 1, 1000], labels=np.arange(-1.0, 39))
    found = json.loads(command("inspect", tmp_path / "n.npz", "--metric", "mae", "--json"))
    assert (found["outputs"], found["labels"], found["far_off"]) == ("numbers", 40, ["model_3"])
    assert "Did you mean 'mae'" in command(
        "inspect", tmp_path / "n.npz", "--metric", "mea", status=2
    )
