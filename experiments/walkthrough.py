"""A user's whole path on real data, through the commands: batches of 50, and a confirmation."""

import contextlib
import csv
import io
import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from experiments.output import cell, write_table
from experiments.study import Study, collection
from jaxsel.cli import app
from jaxsel.data.collection import Collection
from jaxsel.formats.tables.files import write_delimited

_WORDS = np.array(["dog", "elephant", "giraffe", "guitar", "horse", "house", "person"])


class Played(NamedTuple):
    level: str
    gap: float  # of the chosen model to the best, in points
    labels: int
    labels_to_estimate: int
    foretold: int  # the labels that the confirmation was said to need


def play(data: Collection, seed: int, folder: Path) -> Played:
    """Does what `status` advises, and asks for the guarantee once the estimate says stop."""
    table, store, batch = folder / "predictions.csv", folder / "pick.jaxsel", folder / "batch.csv"
    cells = np.column_stack([data.ids, _WORDS[data.predictions]])
    write_delimited(table, [["id", *data.model_names], *cells.tolist()])
    truth = dict(zip(data.ids, _WORDS[data.labels], strict=True))

    _jaxsel("start", table, "--into", store, "--seed", seed)
    confirming: dict[str, Any] = {}
    while (status := json.loads(_jaxsel("status", store, "--json")))["level"] == "estimate":
        if status["can_stop"] or (confirming and status["confirmation"]["state"] == "overtaken"):
            _jaxsel("confirm", store)
            confirming = confirming or json.loads(_jaxsel("status", store, "--json"))
            continue
        _jaxsel("ask", store, "-n", 50, "--out", batch, "--force")
        asked = csv.DictReader(batch.read_text().splitlines())
        answers = [[row["ticket"], truth[row["item_id"]]] for row in asked]
        write_delimited(batch, [["ticket", "label"], *answers])
        _jaxsel("tell", store, batch)

    accuracy = 100 * np.mean(data.labels == data.predictions.T, axis=1)
    gap = accuracy.max() - accuracy[data.model_names.index(status["best"])]
    begun = confirming or status
    return Played(
        status["level"], gap, status["labels"], begun["labels"], begun["labels_remaining"]
    )


def walkthrough(study: Study) -> None:
    data, plays = collection("pacs"), []
    for seed in range(21):
        with tempfile.TemporaryDirectory() as folder:
            plays.append(play(data, seed, Path(folder)))
    _, gaps, labels, to_estimate, foretold = zip(*plays, strict=True)
    cells = [
        cell(data, "labels, median", np.median(labels), interval=f"{min(labels)}–{max(labels)}"),
        cell(data, "until the estimate", np.median(to_estimate)),
        cell(data, "confirming", np.median(np.subtract(labels, to_estimate))),
        cell(data, "confirming, as foretold", np.median([n for n in foretold if n])),
        cell(data, "largest gap", max(gaps)),
    ]
    write_table(study.folder / "walkthrough", "To a confirmed model, 21 seeds", cells)


def _jaxsel(*arguments: object) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        app(list(map(str, arguments)), standalone_mode=False)
    return printed.getvalue()
