"""`plan`, on simulated pools. experiments/plans.py measures it on real ones."""

import json

import pytest

import jaxsel
from tests.helpers import command, simulated_scores, write_rows

pytestmark = pytest.mark.slow


def test_the_range_holds_what_a_selection_then_takes(job, selection, truth):
    planned = jaxsel.plan(job[0])

    def labels_at_the_stop():
        while not selection.status(overturn=False).can_stop:
            selection.tell({each.item_id: truth[each.item_id] for each in selection.ask(5)})
        return selection.status(overturn=False).labels

    assert planned.estimate.low <= labels_at_the_stop() <= planned.estimate.high
    selection.confirm()
    assert planned.confirmation.low <= labels_at_the_stop() <= planned.confirmation.high
    medians = [need.estimate.median for need in planned.tolerances]
    assert medians == sorted(medians, reverse=True) and medians[0] > medians[-1]


def test_the_command_draws_a_plot_and_says_when_the_pool_is_too_small(job, tmp_path):
    rows = [dict(zip("abcdef", row, strict=True)) for row in job[0]["predictions"].tolist()]
    table, plot = write_rows(tmp_path / "table.csv", rows), tmp_path / "plan.png"
    assert "With --tolerance" in command("plan", table, "--plot", plot)
    assert plot.read_bytes().startswith(b"\x89PNG")
    said = command("plan", table, "--scope", "population", "--tolerance", 0)
    assert "too small" in said and "More items would help" in said
    said = command("plan", table, "--json")
    found = json.loads(said[said.index("{") :])
    assert found["estimate"]["high"] <= 5 * found["estimate"]["low"]
    assert {path.name for path in tmp_path.iterdir()} == {"table.csv", "plan.png"}


def test_grades_take_more_answers_than_there_are_items_and_equal_models_none():
    graded = {"scores": simulated_scores(items=200, models=12) * float("nan"), "scale": (0, 1)}
    assert 200 < jaxsel.plan(graded).confirmation.median < 200 * 12
    assert jaxsel.plan({"predictions": [[0, 0], [1, 1], [0, 0]]}).estimate.high == 0
