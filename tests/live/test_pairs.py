"""One model against one other: the test of a pair, its gate, and `compare`."""

import json

import numpy as np
import pytest

import jaxsel
from jaxsel.report.selection.page import render
from tests.helpers import command, rows, write_rows

pytestmark = pytest.mark.slow

ITEMS = 600
TRUTH = dict.fromkeys(map(str, range(ITEMS)), "right")


def wrong_on(**spans):
    """Simulated models, each of which is wrong on one span of the items."""
    wrong = np.column_stack([np.isin(np.arange(ITEMS), span) for span in spans.values()])
    return {"predictions": wrong, "model_names": list(spans), "class_names": ["right", "wrong"]}


MODELS = wrong_on(best=range(590, 600), new=range(80, 140), production=range(100, 280))


def label_until_decided(selection):
    while selection.status(overturn=False).gate == "undecided":
        selection.tell({question.item_id: "right" for question in selection.ask(10)})
    return selection.status(overturn=False)


def test_a_model_passes_against_production_though_a_third_is_better(start):
    selection = start(MODELS)
    command("confirm", selection.path, "--model", "new", "--against", "production")
    command("status", selection.path, "--check", status=4)
    status = label_until_decided(selection)
    assert (status.candidate, status.against, status.gate) == ("new", "production", "passed")
    assert status.best == "best" or status.level == "estimate"
    differing = {*range(80, 100), *range(140, 280)}
    assert set(map(int, selection.labels())) < differing and status.labels <= 60
    for said in (command("status", selection.path, "--check"), render(selection.path)):
        said = " ".join(said.split())
        assert "new passed the test against production" in said
        assert "Confirmed: production does not beat it" in said
        assert "Confirmed: no other model" not in said

    selection.confirm("new")
    status = label_until_decided(selection)
    assert (status.against, status.confirmation.attempt, status.gate) == (None, 2, "failed")


def test_the_gate_keeps_its_pair_when_the_pool_changes(start):
    selection = start(MODELS, labels=TRUTH)
    selection.confirm("production", against="new")
    assert "production is refuted: new beats it" in command(
        "status", selection.path, "--check", status=3
    )
    selection.confirm("new", against="production")
    assert "--model new --against production again" in " ".join(selection.drop(items=["0"]))
    command("status", selection.path, "--check", status=0)
    selection.drop(models=["production"])
    assert "was tested against, was dropped" in command(
        "status", selection.path, "--check", status=4
    )


@pytest.mark.parametrize(
    ("names", "message"), [(("new", "new"), "itself|twice"), (("new", "prod"), "is not one of")]
)
def test_a_pair_needs_two_known_models(start, names, message):
    selection = start(MODELS)
    with pytest.raises(jaxsel.InputError, match=message):
        selection.confirm(names[0], against=names[1])
    with pytest.raises(jaxsel.InputError, match=message):
        selection.compare(*names)
    assert selection.status().candidate is None


def test_the_interval_holds_however_the_items_were_picked_and_a_test_narrows_it(start):
    """Only the items that the new model broke have labels, and it is 20 points better."""
    selection = start(MODELS, labels=dict.fromkeys(range(80, 100), "right"))
    counted = selection.compare("new", "production")
    assert (counted.low, counted.high) == pytest.approx((-160 / 6, 120 / 6))
    assert (counted.fixed, counted.broken) == ([], [str(item) for item in range(80, 100)])

    selection.confirm("new", against="production")
    status = label_until_decided(selection)
    tested, mirrored = (
        selection.compare("new", "production"),
        selection.compare("production", "new"),
    )
    by_counting = (2 * status.labels - 200) / 6
    assert by_counting < tested.low <= status.confirmation.difference.low <= 20 <= tested.high
    assert (mirrored.low, mirrored.high) == (-tested.high, -tested.low)
    assert (mirrored.difference, mirrored.broken) == (-tested.difference, tested.fixed)


def test_the_command_writes_the_changed_items(start, tmp_path):
    texts = write_rows(tmp_path / "texts.csv", [{"item_id": n, "text": f"={n}+1"} for n in TRUTH])
    selection = start(MODELS, labels=TRUTH, items=texts)
    arguments = "compare", selection.path, "new", "production"
    found = json.loads(command(*arguments, "--json"))
    assert [found[key] for key in ("difference", "low", "high")] == pytest.approx([20] * 3)

    said = command(*arguments, "--out", tmp_path / "changed.csv")
    assert "is exactly +20.00 points" in said and "new fixed 140 items" in said
    written = rows(tmp_path / "changed.csv")
    assert [row["item_id"] for row in written] == found["broken"] + found["fixed"]
    first = ["80", "broken", "right", "wrong", "right", "'=80+1"]
    assert list(written[0].values()) == first
    command(*arguments, "--out", tmp_path / "changed.csv", status=2)
