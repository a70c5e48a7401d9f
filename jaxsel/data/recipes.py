"""How each built collection is made from its source files.

A recipe takes the files by their names in built.toml, and returns the arrays of an .npz file. The
files are verified before a recipe sees them, so it checks nothing. It never unpickles.
"""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Mapping, Sequence

import numpy as np

Files = Mapping[str, bytes]
Arrays = dict[str, np.ndarray]

# ImageNet has two classes named crane and two named maillot. The labels in the source have the same
# word for both, and the predictions tell them apart.
_HOMONYMS = {"crane bird": 134, "crane": 517, "maillot": 638, "maillot tank suit": 639}
_CHOICES = {None: -1} | {letter: index for index, letter in enumerate("ABCDEFGHIJ")}
_BANK_CUSTOMERS = 10_000


def cifar10_30(files: Files) -> Arrays:
    predictions = {name: json.loads(files[name]) for name in _models(files)}
    labels = np.load(io.BytesIO(files["labels"]), allow_pickle=False).ravel()
    return _predicted(predictions, labels, np.int8)


def imagenet_v2_27(files: Files) -> Arrays:
    rows = _rows(files["results"])
    labels = [int(row["Item"].split("\\")[0]) for row in rows]  # an image's folder is its class
    classes = {row["True Label"]: label for row, label in zip(rows, labels, strict=True)}
    classes |= _HOMONYMS
    predictions = {
        column.removeprefix("Answer_"): [classes[row[column]] for row in rows]
        for column in rows[0]
        if column.startswith("Answer_")
    }
    return _predicted(predictions, labels, np.int16)


def mmlu_pro(files: Files) -> Arrays:
    """Keeps the questions that every model got with the same words, choices and right answer.

    The benchmark was corrected between the runs.
    """
    asked, answered = [], {}
    for model, content in files.items():
        rows = json.loads(_unzipped(content))
        asked.append({(r["question_id"], r["answer"], r["question"], *r["options"]) for r in rows})
        answered[model] = {row["question_id"]: _CHOICES[row["pred"]] for row in rows}
    labels = {number: _CHOICES[answer] for number, answer, *_ in sorted(set.intersection(*asked))}
    predictions = {model: [own[number] for number in labels] for model, own in answered.items()}
    return _predicted(predictions, list(labels.values()), np.int8)


def bank_marketing(files: Files) -> Arrays:
    rows = _rows(files["scores"])
    drawn = np.random.default_rng(0).choice(len(rows), min(len(rows), _BANK_CUSTOMERS), False)
    rows = [rows[index] for index in np.sort(drawn)]
    scores = {
        column.removeprefix("score_"): [float(row[column]) for row in rows]
        for column in rows[0]
        if column.startswith("score_")
    }
    return _scored(scores, [int(row["y"]) for row in rows])


def defects_openstack(files: Files) -> Arrays:
    tables = {
        path.replace("/openstack", ""): np.loadtxt(io.BytesIO(content))  # label, score
        for path, content in files.items()
    }
    labels = next(iter(tables.values()))[:, 0]
    return _scored({model: table[:, 1] for model, table in tables.items()}, labels)


def match_amazon_google(files: Files) -> Arrays:
    scores = {}
    for model, content in files.items():
        rows = _rows(content)
        (column,) = rows[0].keys() & {"score", "match_score", "prob"}
        scores[model] = [float(row[column]) for row in rows]
    return _scored(scores, [float(row["label"]) for row in _rows(files["SVM"])])


def bandgap(files: Files) -> Arrays:
    gaps = json.loads(_unzipped(files["labels"]))["test"]
    predictions = {}
    for model in _models(files):
        by_id = {row["id"]: float(row["prediction"]) for row in _rows(_unzipped(files[model]))}
        predictions[model] = [by_id[material] for material in gaps]
    return _predicted(predictions, list(gaps.values()), np.float32)


def swebench_verified(files: Files) -> Arrays:
    """Keeps the models whose results on the tasks add up to their figure on the leaderboard."""
    boards = {board["name"]: board for board in json.loads(files["leaderboards"])["leaderboards"]}
    resolved, costs = {}, {}
    for run in sorted(boards["bash-only"]["results"], key=lambda run: run["name"]):
        tasks = [task for _, task in sorted((run.get("per_instance_details") or {}).items())]
        outcomes = [task["resolved"] for task in tasks]
        if tasks and abs(100 * np.mean(outcomes) - run["resolved"]) < 1:
            resolved[run["name"]] = outcomes
            costs[run["name"]] = [task["cost"] for task in tasks]
    return _graded(resolved, (0, 1)) | {"costs": _stacked(costs, np.float32)}


def mqm20_zhen(files: Files) -> Arrays:
    """Keeps the machine translations. A score is a penalty of up to 25 points."""
    rows = [line.split() for line in files["scores"].decode().splitlines()[1:]]
    scores: dict[str, list[float]] = {}
    for system, score, _ in sorted(rows, key=lambda row: (row[0], int(row[2]))):
        if not system.startswith("Human"):
            scores.setdefault(system, []).append(float(score))
    return _graded(scores, (-25, -0.0))  # the source writes a faultless score as -0


RECIPES: dict[str, Callable[[Files], Arrays]] = {
    recipe.__name__: recipe
    for recipe in (
        cifar10_30,
        imagenet_v2_27,
        mmlu_pro,
        bank_marketing,
        defects_openstack,
        match_amazon_google,
        bandgap,
        swebench_verified,
        mqm20_zhen,
    )
}

_Values = Sequence[float] | np.ndarray
_ByModel = Mapping[str, _Values]


def _predicted(predictions: _ByModel, labels: _Values, dtype: type) -> Arrays:
    return {
        "predictions": _stacked(predictions, dtype),
        "labels": np.array(labels, dtype),
        "model_names": np.array(list(predictions)),
    }


def _scored(scores: _ByModel, labels: _Values) -> Arrays:
    """A score is the probability of class 1, of two."""
    positive = _stacked(scores, np.float64)
    probabilities = np.stack([1 - positive, positive], axis=2).astype(np.float32)
    predictions = dict(zip(scores, probabilities.argmax(axis=2).T, strict=True))
    return _predicted(predictions, labels, np.int16) | {"probabilities": probabilities}


def _graded(scores: _ByModel, scale: tuple[float, float]) -> Arrays:
    return {
        "scores": _stacked(scores, np.float32),
        "scale": np.array(scale, np.float32),
        "model_names": np.array(list(scores)),
    }


def _stacked(by_model: _ByModel, dtype: type) -> np.ndarray:
    """[N, K]"""
    return np.column_stack(list(by_model.values())).astype(dtype)


def _models(files: Files) -> list[str]:
    return [name for name in files if name != "labels"]


def _rows(content: bytes) -> list[dict[str, str]]:
    return list(csv.DictReader(content.decode().splitlines()))


def _unzipped(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return archive.read(archive.namelist()[0])
