"""A whole kind of answer in one file: stars, which are classes in an order."""

import statistics

import numpy as np
import pytest

import jaxsel
from jaxsel.core.metric import MeanMetric
from jaxsel.errors import InputError
from jaxsel.kinds import registry
from jaxsel.kinds.classes.kind import CLASSES
from jaxsel.kinds.classes.scorecard import ClassScorecard
from jaxsel.kinds.kind import Answering, Kind, Words
from tests.helpers import command, rows, write_rows


class Closeness(MeanMetric):
    name = "closeness"

    def scores(self, outputs, labels):
        return 1 - abs(outputs - labels) / 4

    def gain_bounds(self, ours, theirs):
        return -abs(ours - theirs) / 4, abs(ours - theirs) / 4


class StarReader:
    """Reads *** as 3."""

    events = ()

    def __init__(self, vocabulary, may_grow):
        self._classes = vocabulary.classes

    def survey(self, typed, origin):
        return []

    def is_gap(self, typed):
        return False

    def meant_by(self, typed):
        if set(typed) != {"*"} or str(len(typed)) not in self._classes:
            raise InputError(f"{typed!r} is not one to five stars.")
        return str(len(typed))


class StarScorecard(ClassScorecard):
    def leads(self, pair):
        misses = abs(self.pool.predictions[:, pair] - self.labels[:, None])
        return (misses[:, 1] - misses[:, 0]) * (self.labels >= 0)

    def shown(self, row, pair):
        truth, *said = (
            "★" * (n + 1) for n in [self.labels[row], *self.pool.predictions[row, pair]]
        )
        return truth, said


STARS = Kind(
    contents="classes",
    metrics=(Closeness,),
    metric_fields=CLASSES.metric_fields,
    answering=Answering(StarReader, settle=lambda said, _: statistics.median_low(said)),
    forecasting=CLASSES.forecasting,
    scorecard=StarScorecard,
    inspector=CLASSES.inspector,
    pool_rules=CLASSES.pool_rules,
    words=Words(answer="rating", answered="rated", answering="rating"),
)

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(1, 6, 80)
# Simulated. "near" is often off by one star, and "wild" seldom off, but by far.
SAID = {
    "near": (TRUTH + RNG.choice([-1, 0, 1], 80, p=[0.25, 0.5, 0.25])).clip(1, 5),
    "wild": np.where(RNG.random(80) < 0.65, TRUTH, np.where(TRUTH < 3, 5, 1)),
    "flat": np.full(80, 1),
}
ARRAYS = {"predictions": np.column_stack(list(SAID.values())), "model_names": list(SAID)}


@pytest.fixture(autouse=True)
def registered():
    registry.register(STARS)
    yield
    del registry.METRICS["closeness"], registry.KINDS["closeness"]


def test_it_goes_from_start_to_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("stars.npz", **ARRAYS)
    command("start", "stars.npz", "--metric", "closeness", "--into", "pick")
    selection = jaxsel.Selection("pick")

    def rate_a_batch():
        assert "Fill in rating" in command("ask", "pick", "-n", 15, "--out", "b.csv", "--force")
        batch = rows(tmp_path / "b.csv")
        assert "rating" in batch[0]
        write_rows(
            tmp_path / "b.csv", [r | {"rating": "*" * TRUTH[int(r["item_id"])]} for r in batch]
        )
        return command("tell", "pick", "b.csv")

    assert "Stored 15 new ratings" in rate_a_batch()
    command("confirm", "pick", "--model", "near")
    while selection.status().gate == "undecided":
        rate_a_batch()
    assert (selection.status().best, selection.status().gate) == ("near", "passed")
    assert (SAID["near"] == TRUTH).sum() < (
        SAID["wild"] == TRUTH
    ).sum()  # as accuracy would have it
    command("report", "pick")
    page = (tmp_path / "report.html").read_text()
    assert [text for text in ("Take near", "Ratings spent", "★★") if text not in page] == []


def test_its_answers_are_read_and_settled_in_its_own_way(tmp_path):
    selection = jaxsel.Selection.start(ARRAYS, tmp_path / "pick", metric="closeness")
    with pytest.raises(InputError, match="not one to five stars"):
        selection.tell({0: "3"})
    for person, stars in {"one": "*", "two": "**", "three": "*****"}.items():
        selection.tell({0: stars}, by=person)
    assert selection.labels() == {"0": "2"}


def test_it_is_simulated():
    collection = jaxsel.load(ARRAYS | {"labels": TRUTH, "source": "simulated"})
    result = jaxsel.simulate(
        collection, "bayes_picker", metric="closeness", realisations=1, confirm=True
    )
    misses = np.array([abs(said - TRUTH).mean() for said in SAID.values()])
    np.testing.assert_allclose(result.model_gaps[0], 25 * (misses - misses.min()))
    assert result.runs["bayes_picker"].confirmed[0, 0] == 0
