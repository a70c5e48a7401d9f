"""What spares a command its work: stored picks, rounded shapes, and counts that can wait."""

import json
import math
import shutil

import jax
import numpy as np
import pytest

import jaxsel
from jaxsel.live.answers.requests import pick_ahead
from jaxsel.live.verdict import adviser, sizes
from jaxsel.live.verdict.analysis import Analysis
from tests.helpers import command, python, rows, simulated_arrays


def asked(selection, count):
    return [question.item_id for question in selection.ask(count)]


def copy_of(selection):
    return jaxsel.Selection(shutil.copy(selection.path, selection.path.with_suffix(".copy")))


@pytest.mark.parametrize("strategy", ["bayes_picker", "random"])
def test_stored_picks_are_those_that_ask_would_make(job, start, truth, strategy, monkeypatch):
    selection = start(job[0], strategy=strategy)
    selection.tell({item: truth[item] for item in asked(selection, 30)[:25]})
    expected = asked(copy_of(selection), 12)
    pick_ahead(selection._file)
    monkeypatch.delattr(Analysis, "asks")
    assert asked(selection, 12) == expected


@pytest.mark.parametrize("change", ["tell", "ask", "drop", "confirm", "larger"])
def test_stored_picks_are_not_used_once_they_are_out_of_date(selection, truth, change):
    selection.tell({item: truth[item] for item in asked(selection, 5)})
    plain = copy_of(selection)
    (first,) = asked(jaxsel.Selection(shutil.copy(plain.path, f"{plain.path}2")), 1)
    pick_ahead(selection._file)
    changes = {
        "tell": lambda each: each.tell({first: truth[first]}),
        "ask": lambda each: each.ask(2),
        "drop": lambda each: each.drop(items=[first]),
        "confirm": lambda each: each.confirm(),
        "larger": lambda each: None,
    }
    for each in (selection, plain):
        changes[change](each)
    count = 6 if change == "larger" else 3
    assert asked(selection, count) == asked(plain, count)


def test_ask_needs_no_jax_after_tell(selection, truth, tmp_path):
    answers, batch = tmp_path / "answers.csv", tmp_path / "batch.csv"
    answers.write_text(
        "item_id,label\n" + "".join(f"{i},{truth[i]}\n" for i in asked(selection, 9))
    )
    command("tell", selection.path, answers)
    done = python(
        "-X", "importtime", "-m", "jaxsel", "ask", selection.path, "-n", 9, "--out", batch
    )
    assert len(rows(batch)) == 9
    assert " numpy\n" in done.stderr
    assert " jax\n" not in done.stderr


def test_the_labels_that_would_overturn_a_verdict_are_counted_on_request(selection, truth):
    selection.tell(truth)
    assert selection.status(overturn=False).labels_to_overturn is None
    assert "overturn" not in command("status", selection.path)
    for_programs = json.loads(command("status", copy_of(selection).path, "--json"))
    needed = copy_of(selection).status().labels_to_overturn
    assert needed == for_programs["labels_to_overturn"] > 1
    assert f"{needed} changed labels" in command("status", selection.path, "--overturn")
    with selection._file.open() as (_, ledger):
        assert len(ledger.verdicts) == 2  # the first, and this one


def test_sizes_are_rounded_up_by_at_most_half_and_large_ones_hardly():
    for size in (*range(1, 3000), 20_000, 131_073, 1_000_000):
        assert size <= sizes.rounded_up(size) <= size * (1.5 if size < 100_000 else 1.04)
    assert len(set(map(sizes.rounded_up, range(17_000, 24_000)))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "mae"])
def test_padding_changes_no_verdict_and_a_similar_pool_compiles_nothing(start, metric, monkeypatch):
    arrays = simulated_arrays(items=1000, models=12)
    if metric == "mae":
        noise = np.random.default_rng(0).normal(size=arrays["predictions"].shape)
        arrays = {"predictions": arrays["predictions"] + noise, "labels": arrays["labels"] + 0.5}
    labels = dict(enumerate(arrays.pop("labels")[:20].tolist()))

    def outcome(items):
        selection = start(
            {"predictions": arrays["predictions"][:items]}, metric=metric, labels=labels
        )
        return [model.expected_gap for model in selection.status().models], asked(selection, 3)

    gaps, picks = outcome(1000)
    with jax.no_tracing():
        outcome(970)
    monkeypatch.setattr(adviser, "_LONGEST_OTHER_AXIS", math.inf)
    assert outcome(1000) == (pytest.approx(gaps, abs=0.01), picks)
