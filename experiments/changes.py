"""Whether a confirmation can be carried past a change that makes its candidate a wrong choice."""

import tempfile
from pathlib import Path

import numpy as np

from experiments.output import Cell, write_table
from experiments.study import Study
from jaxsel.live.selection import Selection

_ITEMS, _BATCH = 100, 20


def changing_midway(study: Study) -> None:
    """The candidate leads by 30 items. After the change it trails by one, with no tolerance."""
    rows, runs = np.arange(_ITEMS), 2 * study.realisations
    # Every label is 1, so a prediction of 1 is right.
    pool = {"predictions": 1 * np.c_[rows < 60, rows >= 70], "model_names": ["candidate", "rival"]}
    changes = {
        "A better model is added": {"predictions": 1 * (rows >= 39)[:, None]},
        "The rival's wins are added": pool
        | {"predictions": np.tile([0, 1], (31, 1)), "item_ids": _ITEMS + np.arange(31)},
    }
    cells = []
    for name, change in changes.items():
        wrong = sum(_is_ever_confirmed(pool, change, seed) for seed in range(runs))
        cells.append(Cell(name, "wrongly confirmed", wrong, source="simulated"))
    write_table(study.folder / "changing_midway", f"Of {runs} simulated selections", cells)


def _is_ever_confirmed(pool: dict, change: dict, seed: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        selection = Selection.start(pool, Path(folder, "pick"), tolerance=0, seed=seed)
        selection.confirm("candidate")
        selection.tell({q.item_id: 1 for q in selection.ask(_BATCH * (1 + seed % 3))})
        selection.add(change)
        verdicts = [selection.status()]
        selection.confirm("candidate")
        while questions := selection.ask(_BATCH):
            selection.tell({question.item_id: 1 for question in questions})
            verdicts.append(selection.status())
    return any(status.best == "candidate" and status.level != "estimate" for status in verdicts)
