"""A small simulated job to try the commands on."""

from pathlib import Path

import numpy as np

from jaxsel.data.simulated import Recipe, generate
from jaxsel.files import require_absent, staged
from jaxsel.formats.columns.ids import SIMULATED_ID
from jaxsel.formats.tables.files import write_delimited

_RECIPE = Recipe(5000, 12, 4, (0.74, 0.8, 0.84, 0.87), (0.92, 0.9), ease=0.6, lure=0.6, kinship=0.2)
_TOPICS = {
    "account": ("I cannot log in", "Please change my email address", "My password has expired"),
    "billing": ("I was charged twice", "The invoice is wrong", "Which cards do you take"),
    "delivery": ("My parcel is late", "The courier never rang", "Where is my order"),
    "returns": ("I want to send this back", "It does not fit", "How do I get a return slip"),
}
_COLLEAGUE = '''"""Plays your colleagues: fills in a CSV batch from truth.csv."""

import csv
import sys
from pathlib import Path

with Path(__file__).with_name("truth.csv").open() as file:
    truth = dict(csv.reader(file))
with open(sys.argv[1]) as file:
    reader = csv.DictReader(file)
    rows = [row | {"label": truth[row["item_id"]]} for row in reader]
with open(sys.argv[1], "w", newline="") as file:
    writer = csv.DictWriter(file, reader.fieldnames)
    writer.writeheader()
    writer.writerows(rows)
'''


def write_example(folder: Path) -> None:
    """Writes the predictions of simulated models that sort support messages into four topics."""
    collection, classes = generate("example", _RECIPE), np.array(list(_TOPICS))
    truth = classes[collection.labels]
    ids = [f"{SIMULATED_ID}{item:04}" for item in range(collection.num_items)]
    texts = [f"{_TOPICS[name][item % 3]} (order {7000 + item})" for item, name in enumerate(truth)]
    tables = {
        "predictions.csv": (collection.model_names, classes[collection.predictions]),
        "texts.csv": (["text"], texts),
        "truth.csv": (["label"], truth),
    }
    require_absent(*(folder / name for name in [*tables, "colleague.py"]))
    with staged(folder) as scratch:
        for name, (header, cells) in tables.items():
            write_delimited(scratch / name, [["item_id", *header], *np.column_stack([ids, cells])])
        (scratch / "colleague.py").write_text(_COLLEAGUE)
