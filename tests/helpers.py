import contextlib
import csv
import io
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import jaxsel
from jaxsel import cli

WORDS = ["cat", "dog", "eel", "fox"]


def simulated_arrays(seed=0, items=60, models=6, classes=4, missing=0.0, duplicates=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(classes, size=items)
    right = rng.random((items, models)) < rng.uniform(0.4, 0.9, models)
    near_miss = (labels[:, None] + rng.geometric(0.4, (items, models))) % classes
    predictions = np.where(right, labels[:, None], near_miss)
    predictions[rng.random(predictions.shape) < missing] = -1
    return {
        "predictions": np.column_stack([predictions, predictions[:, :duplicates]]),
        "labels": labels,
        "class_names": np.arange(classes),
        "source": "simulated",
    }


def simulated(*args, **kwargs):
    return jaxsel.load(simulated_arrays(*args, **kwargs))


def simulated_scores(seed=0, items=120, models=5, levels=1):
    """Grades from 0 to `levels`. The models get worse with their number."""
    rng = np.random.default_rng(seed)
    logits = np.linspace(1.5, -1, models) + rng.normal(size=(items, 1))
    return rng.binomial(levels, 1 / (1 + np.exp(-logits))).astype(float)


def disagreeing(predictions):
    return {item for item, row in enumerate(predictions) if len(set(row)) > 1}


def trace(collection, strategy, realisations=1, **protocol):
    """The runs of one strategy, with the whole collection as the pool."""
    result = jaxsel.simulate(
        collection,
        strategy,
        realisations=realisations,
        pool_size=collection.num_items,
        trace=True,
        **protocol,
    )
    (runs,) = result.runs.values()
    return runs


def python(*args, cwd=None):
    command = [sys.executable, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def command(*args, typed="", status=0):
    """Runs `jaxsel` in this process, and returns all that it prints."""
    printed = io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["jaxsel", *map(str, args)]),
        mock.patch.object(sys, "stdin", io.StringIO(typed)),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
        pytest.raises(SystemExit) as stopped,
    ):
        cli.main()
    assert stopped.value.code == status, printed.getvalue()
    return printed.getvalue()


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def write_rows(path, records, **dialect):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(records[0]), **dialect)
        writer.writeheader()
        writer.writerows(records)
    return path


def mostly_thorough(cases, *kept):
    """The cases of a costly test, of which every run takes only those that are kept."""
    assert set(kept) <= set(cases)
    return [
        case if case in kept else pytest.param(case, marks=pytest.mark.thorough) for case in cases
    ]
