"""Wrote ac3a651/ from simulated data, with that commit installed. Run it in an empty folder."""

import csv
import dataclasses
import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from surface import surface

import jaxsel

warnings.simplefilter("ignore")
RNG, SIZE = np.random.default_rng(0), 60
IDS = [f"simulated-{item:02}" for item in range(SIZE)]
MODELS, WORDS = ["good", "fair", "poor"], np.array(["cat", "dog", "eel"])
ERRORS = np.array([0.1, 0.3, 0.5])
TRUTHS = {}


def table(name, columns):
    with Path(name).open("w", newline="") as file:
        rows = zip(*columns.values(), strict=True)
        csv.writer(file, lineterminator="\n").writerows([list(columns), *rows])
    return name


def wide(name, cells, rows=slice(None), models=MODELS):
    columns = {model: cells[rows, MODELS.index(model)] for model in models}
    return table(name, {"item_id": IDS[rows]} | columns)


def start(name, predictions, truth, **options):
    """`truth` is by item, or for graded outputs by their text."""
    TRUTHS[name] = truth
    return jaxsel.Selection.start(predictions, f"{name}.jaxsel", **options)


def answer(selection, questions, **options):
    truth = TRUTHS[selection.path.stem]
    answers = {q.item_id: truth[q.details.get("output", q.item_id)] for q in questions}
    selection.tell(answers, **options)


def by_id(values):
    return dict(zip(IDS, values.tolist(), strict=True))


labels = RNG.integers(3, size=SIZE)
votes = (labels[:, None] + (RNG.random((SIZE, 3)) < ERRORS) * RNG.integers(1, 3, (SIZE, 3))) % 3
words, classes = by_id(WORDS[labels]), wide("classes.csv", WORDS[votes])
texts = table("texts.csv", {"item_id": IDS, "text": [f"Note número {n}" for n in range(SIZE)]})

pick = start("labels", classes, words, items=texts, title="Animals", description="Simulated.")
answer(pick, pick.ask(8))
skipped, undone, corrected, _ = pick.ask(4)
pick.tell(
    {skipped.item_id: None, undone.item_id: "cat", corrected.item_id: "fox"}, new_classes=True
)
pick.undo(undone.item_id)
answer(pick, [corrected], replace=True)
answer(pick, pick.ask(10, uniform=True))

pick = start("people", classes, words, tolerance=5)
asked = pick.ask(10)
answer(pick, asked, by="Ann")
answer(pick, asked[:4], by="Bo")
pick.tell({asked[4].item_id: next(w for w in WORDS if w != words[asked[4].item_id])}, by="Bo")
pick.undo(asked[0].item_id, by="Ann")
answer(pick, pick.ask(3, review=True)[1:2], by="Cy")

for name, model in {"confirmed": "good", "refuted": "poor", "confirming": "fair"}.items():
    pick = start(name, classes, words, tolerance=5, confidence=0.9)
    pick.confirm(model)
    answer(pick, pick.ask(5))
    while name != "confirming" and pick.status().confirmation.state != name:
        answer(pick, pick.ask(5))

pick = start("additions", wide("first.csv", WORDS[votes], slice(40), MODELS[1:]), words)
answer(pick, pick.ask(6))
pick.confirm("poor")
answer(pick, pick.ask(6)[:4])
pick.add(wide("model.csv", WORDS[votes], slice(40), MODELS[:1]))
pick.add(wide("items.csv", WORDS[votes], slice(40, None)))
pick.drop(items=list(pick.labels())[:2])

pick = start("prices", classes, words, tolerance=10, prices={"good": 9, "fair": 2, "poor": 1})
answer(pick, pick.ask(12))
costs = {true: {said: 1 + 4 * (true == "eel") for said in WORDS if said != true} for true in WORDS}
pick = start("costs", classes, words, metric="cost", costs=costs, strategy="qbc_margin")
answer(pick, pick.ask(12))

values = RNG.normal(50, 10, SIZE).round(1)
guesses = (values[:, None] + RNG.normal(size=(SIZE, 3)) * 10 * ERRORS).round(2)
pick = start("numbers", wide("numbers.csv", guesses), by_id(values), metric="mae")
answer(pick, pick.ask(8))
pick.confirm()
answer(pick, pick.ask(6)[:5])

logits = 3 * np.eye(3)[votes] + RNG.normal(size=(SIZE, 3, 3))
chances = (np.exp(logits) / np.exp(logits).sum(axis=2, keepdims=True)).astype(np.float32)
arrays = {"probabilities": chances, "model_names": MODELS, "class_names": WORDS, "item_ids": IDS}
pick = start("probabilities", arrays | {"source": "simulated"}, words, metric="log_loss")
answer(pick, pick.ask(12))

is_cat = (labels == 0).astype(int)
margins = (2 * is_cat[:, None] - 1 + RNG.normal(size=(SIZE, 3)) * 3 * ERRORS).round(3)
scores = (1 / (1 + np.exp(-margins))).round(3)
first = wide("scores.csv", scores, slice(50), MODELS[1:])
wide("scores_of_good.csv", scores, slice(50), MODELS[:1])
pick = start("threshold", first, by_id(is_cat), metric="f1", threshold=0.3)
answer(pick, pick.ask(12))
wide("all_margins.csv", margins + 10)
wide("more_margins.csv", margins + 10, slice(50, None))
pick = start("auc", wide("margins.csv", margins + 10, slice(50)), by_id(is_cat), metric="roc_auc")
answer(pick, pick.ask(12))

grades = 1 + RNG.binomial(4, 1 - ERRORS, (SIZE, 3))
outputs = [f"Entry {n}, worth {grade}" for n, row in enumerate(grades) for grade in row]
long = {"item_id": np.repeat(IDS, 3), "model": MODELS * SIZE, "output": outputs}
truth = dict(zip(outputs, grades.ravel().tolist(), strict=True))
pick = start("grades", table("outputs.csv", long), truth, grade=(1, 5), items=texts)
answer(pick, pick.ask(20), by="Ann")
pick.drop(models=["fair"])
pick.confirm()
answer(pick, pick.ask(8)[:6])


def evaluate(model, item):
    if len(calls) == 4:
        calls.append(None)
        raise TimeoutError("too slow")
    calls.append(model)
    return TRUTHS["race"][item][model]


calls = []
TRUTHS["race"] = {i: dict(zip(MODELS, g, strict=True)) for i, g in by_id(grades).items()}
jaxsel.race(evaluate, MODELS, IDS, "race.jaxsel", scale=(1, 5), budget=15, progress=False)

np.savez("collection.npz", **arrays, labels=labels, source="simulated", format=1)
settings = "dataset.path=collection.npz", "realisations=4", "pool_size=40", "plots=false"
settings += "strategies=[model_picker,bayes_picker]", "epsilon=[0.4,0.45]", "confirm=true"
subprocess.run([sys.executable, "-m", "jaxsel.run", *settings, "hydra.run.dir=run"], check=True)


def as_read(name):
    pick = jaxsel.Selection(f"{name}.jaxsel")
    check = [sys.executable, "-m", "jaxsel", "status", "--check", pick.path]
    return {
        "status": dataclasses.asdict(pick.status()),
        "check": subprocess.run(check, capture_output=True, check=False).returncode,
        "labels": pick.labels(),
        "grades": pick.grades() if pick.scale else None,
        "pending": pick.pending(),
        "classes": pick.classes,
        "truth": TRUTHS[name],
    }


lines = (f"{json.dumps(name)}: {json.dumps(as_read(name))}" for name in TRUTHS)
Path("as_read.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")

# A method counts as offered if the release's manual or its first program names it.
root = Path(jaxsel.__file__).parents[1]
manual = [root / "README.md", root / "tests/released/program.py", *root.glob("docs/*.md")]
named = set(re.findall(r"[`.](\w+)", " ".join(page.read_text() for page in manual)))
offered = [line for line in surface() if set(re.findall(r"^python \w+\.(\w+)", line)) <= named]
Path("surface.txt").write_text("\n".join(sorted(offered)) + "\n")
for name in ("classes", "texts", "first", "model", "items", "numbers", "scores", "margins"):
    Path(f"{name}.csv").unlink()
Path("outputs.csv").unlink()
