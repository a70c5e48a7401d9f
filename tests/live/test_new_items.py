"""What a selection says of new items: its scope, its groups and its slices. All is simulated."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxsel
from jaxsel.core.partition import Partition
from jaxsel.live.verdict.new_items import design_effect
from jaxsel.report.selection.page import render
from tests.helpers import command, simulated_scores

pytestmark = pytest.mark.slow


def duel(wins, losses, items):
    """The first model is right alone on `wins` items, and the second on `losses`."""
    rows = np.arange(items)
    is_wrong = np.c_[(wins <= rows) & (rows < wins + losses), rows < wins]
    return {"predictions": is_wrong, "model_names": ["a", "b"], "class_names": ["right", "wrong"]}


def all_right(items):
    return dict.fromkeys(map(str, range(items)), "right")


def details(**columns):
    table = pd.DataFrame(columns)
    return table.assign(item_id=table.index)


def said(*arguments, **options):
    return " ".join(command(*arguments, **options).split())


def label(selection, until, batch=20):
    while not until(status := selection.status(overturn=False)):
        questions = selection.ask(batch)
        assert questions
        selection.tell({question.item_id: "right" for question in questions})
    return status


def test_certain_comes_with_the_chance_of_a_paired_z_test(start):
    selection = start(duel(34, 28, 400), labels=all_right(400), tolerance=1)
    status = selection.status()
    assert (status.scope, status.level) == ("pool", "certain")
    assert status.population_confidence == pytest.approx(stats.norm.cdf(10 / 62**0.5), abs=0.025)
    assert status.more_items == pytest.approx(400 * (1.645**2 * 62 / 10**2 - 1), rel=0.35)
    for text in (said("status", selection.path), " ".join(render(selection.path).split())):
        assert "On new items like these, the chance that a is within the tolerance is only" in text
        assert f"about {status.more_items} more items" in text


def test_counting_proves_nothing_about_new_items(start):
    selection = start(duel(150, 5, 400), labels=all_right(400), scope="population")
    status = selection.status()
    assert (status.level, status.can_stop, status.gate) == ("estimate", True, "undecided")
    assert all(0 < model.probability_within < 1 for model in status.models)
    assert status.value.low < status.value.high
    text = said("status", selection.path).lower()
    assert "certain" not in text and "ruled out" not in text

    selection.confirm()
    assert selection.status().level == "confirmed"
    selection.confirm("b", against="a")
    command("status", selection.path, "--check", status=3)


def test_a_pool_that_is_too_small_says_so_early(start):
    rng = np.random.default_rng(0)
    arrays = duel(0, 0, 300) | {"model_names": list("abcdef")}
    arrays["predictions"] = rng.random((300, 6)) < 0.2
    selection = start(arrays, scope="population", tolerance=0.2)
    status = label(selection, until=lambda status: status.is_pool_too_small or status.can_stop)
    assert not status.can_stop and status.labels < 0.7 * arrays["predictions"].any(axis=1).sum()
    assert selection.ask(10) == []
    assert "this pool is too small" in said("status", selection.path)


def test_copies_in_a_group_count_as_one_item(start):
    options = {"labels": all_right(400), "items": details(text=np.arange(400) // 4), "tolerance": 1}
    alone = start(duel(48, 32, 400), **options).status()
    grouped = start(duel(48, 32, 400), group_by="text", **options).status()
    assert alone.population_confidence == pytest.approx(stats.norm.cdf(20 / 80**0.5), abs=0.015)
    assert grouped.population_confidence == pytest.approx(stats.norm.cdf(5 / 20**0.5), abs=0.03)


def test_the_design_effect_is_that_of_the_cluster_robust_variance():
    rng = np.random.default_rng(0)
    groups = rng.integers(500, size=3000)
    leads = rng.normal(size=500)[groups] + rng.normal(size=3000)
    robust = np.square(pd.Series(leads).groupby(groups).sum()).sum()
    found = design_effect(Partition.of(groups.astype(str)), leads, np.ones(3000, bool))
    assert found == pytest.approx(robust / np.square(leads).sum(), rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scope": "world"}, "population"),
        ({"slice_by": "language"}, "give --items"),
        ({"group_by": "patient", "items": details(text=range(50))}, "patient"),
    ],
)
def test_an_unknown_scope_or_column_is_refused(start, options, message):
    with pytest.raises(jaxsel.InputError, match=message):
        start(duel(10, 5, 50), **options)


def test_spellings_of_a_name_make_one_part():
    texts = np.array(["Café", " CAFE\u0301", "\uff43afé", "cafe"], object)
    assert [rows.tolist() for rows in Partition.of(texts).rows] == [[3], [0, 1, 2]]


def languages():
    """Model a leads by ten points on four slices, and trails by thirty on the fifth."""
    rng, language = np.random.default_rng(0), np.tile(["de", "en", "fr", "it", "<sw>"], 300)
    errors = np.where(language[:, None] == "<sw>", [0.4, 0.1], [0.1, 0.2])
    arrays = duel(0, 0, 1500) | {"predictions": rng.random((1500, 2)) < errors}
    return arrays, {"items": details(language=language), "slice_by": "language", "tolerance": 2}


def test_only_the_weak_slice_is_flagged(start):
    arrays, options = languages()
    selection = start(arrays, labels=all_right(1500), **options)
    first, *others = json.loads(command("status", selection.path, "--json"))["slices"]
    assert (first["name"], first["items"], first["flagged"]) == ("<sw>", 300, True)
    assert first["gap_low"] < 30 < first["gap_high"]
    assert all(each["gap_low"] < -10 < each["gap_high"] and not each["flagged"] for each in others)
    assert "trails by more than the tolerance on the slice '<sw>'" in said("status", selection.path)
    assert "&lt;sw&gt;" in render(selection.path) and "<sw>" not in render(selection.path)


def test_a_test_of_each_slice_spends_its_labels_on_the_weak_one(start):
    arrays, options = languages()
    selection = start(arrays, **options)
    selection.confirm("a", against="b", each_slice=True)
    status = label(selection, until=lambda status: status.gate != "undecided")
    assert status.gate == "failed"
    assert [each.name for each in status.slices if each.state == "refuted"] == ["<sw>"]
    assert np.mean([int(item) % 5 == 4 for item in selection.labels()]) > 0.3

    selection.drop(items=[str(item) for item in range(4, 1500, 5)])
    selection.confirm("a", against="b", each_slice=True)
    status = label(selection, until=lambda status: status.gate != "undecided")
    assert status.gate == "passed" and {each.state for each in status.slices} == {"confirmed"}


def test_a_race_about_new_items_goes_on_for_longer(tmp_path):
    scores = simulated_scores(items=400, models=3)

    def raced(scope):
        models, into = {"a": 0, "b": 1, "c": 2}, tmp_path / scope
        return jaxsel.race(
            lambda model, item: scores[item, model], models, range(400), into=into, scope=scope
        )

    on_pool, on_new_items = raced("pool"), raced("population")
    assert on_new_items.best == "a" and on_new_items.population_confidence >= 0.95
    assert on_new_items.labels >= on_pool.labels
    assert on_new_items.value.low < 0.78 < on_new_items.value.high  # the mean of the simulation


def test_a_simulation_judges_on_the_whole_collection():
    data = jaxsel.load(duel(130, 100, 1000) | {"labels": np.zeros(1000, int)})
    settings = {"realisations": 40, "pool_size": 100, "tolerance": 1}
    on_pool = jaxsel.simulate(data, "bayes_picker", **settings)
    on_new_items = jaxsel.simulate(data, "bayes_picker", scope="population", **settings)
    assert not on_pool.gaps("bayes_picker")[:, -1].any()
    assert set(on_new_items.gaps("bayes_picker")[:, -1].round(3)) == {0, 3}
    assert on_new_items.summary()[0]["stop_share"] < 0.5 < on_pool.summary()[0]["stop_share"]
