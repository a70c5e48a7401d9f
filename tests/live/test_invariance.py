"""A verdict depends on the pool and the answers, and not on the form in which they came."""

import itertools
import json

import numpy as np
import pytest

import jaxsel
from jaxsel.kinds.registry import KINDS, METRICS
from tests.helpers import mostly_thorough, write_rows

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]

SIZE, MODELS = 60, ["good", "fair", "poor"]
RNG, NOISE = np.random.default_rng(0), np.array([0.7, 1, 2])
TRUTH = RNG.integers(2, size=SIZE)
# Simulated, in 64ths, so that a shift by 1e9 rounds nothing.
MARGINS = np.round(64 * (2 * TRUTH[:, None] - 1 + RNG.normal(size=(SIZE, 3)) * NOISE)) / 64
SCORES = (1 / (1 + np.exp(-MARGINS))).round(2).clip(0.01, 0.99)
VALUES = np.round(64 * RNG.normal(size=SIZE)) / 16
GUESSES = VALUES[:, None] + np.round(64 * RNG.normal(size=(SIZE, 3)) * NOISE) / 64
GRADES = RNG.binomial(4, 0.55 / NOISE, (SIZE, 3)).astype(float)
WORDS = RNG.choice(["ab", "cd", "ef", "gh", "ij", "kl", "mn"], (SIZE, 1, 4))
SLIPS = np.where(
    RNG.random((SIZE, 3, 4)) < NOISE[:, None] ** 2 / 6, RNG.choice(["x", "yz"], (SIZE, 3, 4)), WORDS
)
COSTS = {"0": {"1": 1}, "1": {"0": 3}}
WHOLE = [(range(SIZE), range(3))]
FORMS = {
    "in parts": [(range(25), [1, 2]), (range(25), [0]), (range(25, 26), range(3)), *WHOLE],
    "items reordered": [(RNG.permutation(SIZE), range(3))],
    "models reordered": [(range(SIZE), [2, 0, 1])],
}
UNITS = {"shifted by 1e9": (1, 1e9), "times 1e6": (1e6, 0), "times 1e-6": (1e-6, 0)}


def job(metric, factor, shift):
    """The table's cells [N, K], the answers [N] or [N, K], and the options of `start`."""
    if metric == "grade":
        grades = GRADES * factor + shift
        return (
            np.char.add("output ", GRADES.astype(str)),
            grades,
            {"grade": (shift, 4 * factor + shift)},
        )
    if metric == "preference":
        return np.char.add("output ", GRADES.astype(str)), GRADES, {"prefer": True}
    if KINDS[metric].answering.scored:
        written = json.dumps if metric == "set_f1" else " ".join
        texts = np.array([list(map(written, row)) for row in np.hstack([WORDS, SLIPS]).tolist()])
        own = {"score": lambda output, reference: float(output[:5] == reference[:5])}
        return texts[:, 1:], texts[:, 0], own if metric == "score" else {"metric": metric}
    if METRICS[metric].reads_numbers:
        return GUESSES * factor + shift, VALUES * factor + shift, {"metric": metric}
    if metric == "roc_auc":
        return MARGINS * factor + shift, TRUTH, {"metric": metric}
    return (
        SCORES,
        TRUTH,
        {"metric": metric, "threshold": 0.4} | ({"costs": COSTS} if metric == "cost" else {}),
    )


def answer_on(grade, other=None):
    return grade if other is None else "left" if grade > other else "right"


def verdicts(folder, metric, parts=WHOLE, unit=(1, 0)):
    """After a fifth of the answers, most of them, and all."""
    cells, answers, options = job(metric, *unit)
    shown = KINDS[metric].outputs_shown
    folder.mkdir()
    for number, (items, models) in enumerate(parts):
        if shown:
            rows = [
                {"item_id": f"i{n}", "model": MODELS[k], "output": cells[n, k]}
                for n in items
                for k in models
            ]
        else:
            rows = [{"item_id": f"i{n}"} | {MODELS[k]: cells[n, k] for k in models} for n in items]
        file = write_rows(folder / f"{number}.csv", rows)
        if number == 0:
            selection = jaxsel.Selection.start(file, folder / "pick", tolerance=5, **options)
        else:
            selection.add(file)
    by_item = {n: {f"i{n}": answers[n]} for n in range(SIZE)}
    if shown:
        with selection._file.open() as (stored, ledger):
            for row in range(SIZE):
                n, columns = int(stored.row(row)[0][1:]), map(MODELS.index, ledger.settings.models)
                grades = answers[n, list(columns)]
                by_item[n] = {
                    stored.query_id(row, models): answer_on(*grades[list(models)])
                    for models in itertools.combinations(range(3), shown)
                    if len(set(grades[list(models)])) == shown
                }
    for count in (12, 52, SIZE):
        selection.tell({key: value for n in range(count) for key, value in by_item[n].items()})
        yield selection.status()


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        for key in ("best", "tied", "labels", "level", "gate"):
            assert getattr(ours, key) == getattr(theirs, key)
        chances = {model.name: model.probability_within for model in ours.models}
        for model in theirs.models:
            chance, own = model.probability_within, chances[model.name]
            assert (own == 0, own == 1) == (chance == 0, chance == 1)
            assert own == pytest.approx(chance, abs=0.005)


@pytest.mark.parametrize("metric", mostly_thorough(METRICS, "f1", "roc_auc", "mae", "grade"))
def test_parts_order_and_units_change_no_verdict(tmp_path, metric):
    expected = list(verdicts(tmp_path / "at once", metric))
    last = "estimate" if metric == "preference" else "certain"  # votes are noisy
    assert [status.level for status in expected][::2] == ["estimate", last]
    assert expected[-1].best == "good"
    for name, parts in FORMS.items():
        assert_same(verdicts(tmp_path / name, metric, parts), expected)
    for name, unit in UNITS.items() if metric in ("mae", "rmse", "grade", "roc_auc") else ():
        assert_same(verdicts(tmp_path / name, metric, unit=unit), expected)


@pytest.mark.parametrize("strategy", ["bayes_picker", "uniform"])
def test_a_simulation_on_timestamps_is_that_near_zero(strategy):
    def recommended(shift):
        data = jaxsel.load({"predictions": GUESSES + shift, "labels": VALUES + shift}, metric="mae")
        result = jaxsel.simulate(data, strategy, metric="mae", realisations=3, budget=20, devices=1)
        return result.runs[strategy].recommended

    np.testing.assert_array_equal(recommended(1.7e9), recommended(0))
