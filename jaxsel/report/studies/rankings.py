"""Table 4.9 of the thesis: the same models' accuracies and ranks on several collections."""

from collections.abc import Sequence

import numpy as np
from rich.table import Table
from scipy import stats

from jaxsel.console import plain_table, printable
from jaxsel.data.collection import Collection, require_labels
from jaxsel.errors import InputError


def ranking_table(collections: Sequence[Collection], top: int) -> Table:
    """Models are matched by name, and ordered as the first collection ranks them."""
    names = [m for m in collections[0].model_names if all(m in c.model_names for c in collections)]
    if len(names) < 2 or len(collections) < 2:
        raise InputError("it takes two collections that share the names of at least two models.")
    accuracy = np.array([_accuracies(collection, names) for collection in collections])
    ranks = stats.rankdata(-accuracy, method="min", axis=1).astype(int)  # floats since SciPy 1.18
    table = plain_table("Model", *(collection.title for collection in collections))
    table.title = f"Accuracy in %, and rank among {len(names):,} shared models"
    table.caption = "τ and the points lost compare with the first collection, and its best model."
    order = np.argsort(ranks[0], kind="stable")
    for model in order[:top]:
        cells = (f"{a:.1f} ({r})" for a, r in zip(accuracy[:, model], ranks[:, model], strict=True))
        table.add_row(printable(names[model]), *cells)
    table.add_section()
    table.add_row("Kendall's τ", *(f"{stats.kendalltau(accuracy[0], a)[0]:.2f}" for a in accuracy))
    table.add_row("Points lost", *(f"{a.max() - a[order[0]]:.1f}" for a in accuracy))
    return table


def _accuracies(collection: Collection, names: Sequence[str]) -> np.ndarray:
    collection.require_classes("a ranking by accuracy")
    predictions = collection.predictions[:, [*map(collection.model_names.index, names)]]
    return 100 * np.mean(require_labels(collection) == predictions.T, axis=1)
