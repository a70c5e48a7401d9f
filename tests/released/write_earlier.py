"""Wrote earlier/ from simulated data. Run it there, with each commit in that folder's names."""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np

import jaxsel

(commit,) = sys.argv[1:]
data = jaxsel.load(Path(__file__).parent / "files/collection.npz")
truth = dict(zip(data.ids, np.array(data.class_names)[data.labels].tolist(), strict=True))

selection = jaxsel.Selection.start(dataclasses.replace(data, labels=None), f"{commit}.jaxsel")
selection.tell({question.item_id: truth[question.item_id] for question in selection.ask(10)})
selection.confirm()
selection.tell({question.item_id: truth[question.item_id] for question in selection.ask(8)[:5]})

strategies = ["model_picker", "bayes_picker"]
result = jaxsel.simulate(data, strategies, realisations=4, pool_size=40, confirm=True)
result.save(f"{commit}.npz")

as_read = {
    "status": dataclasses.asdict(selection.status()),
    "labels": selection.labels(),
    "pending": selection.pending(),
    "summary": result.summary(),
}
Path(f"{commit}.json").write_text(json.dumps(as_read, default=float) + "\n")
