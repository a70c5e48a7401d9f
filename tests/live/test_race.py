import math
import subprocess
import sys
import threading
import time
from collections import Counter

import numpy as np
import pytest

import jaxsel
from tests.helpers import command, rows, simulated_scores

SCORES = simulated_scores(items=100, models=4)
MODELS = {name: number for number, name in enumerate("dbca")}
TRUTH = dict(zip(MODELS, SCORES.mean(axis=0), strict=True))


@pytest.fixture
def race(tmp_path):
    def run(evaluate=lambda model, item: SCORES[item, model], **options):
        def counted(model, item):
            run.calls[model, item] += 1
            return evaluate(model, item)

        return jaxsel.race(counted, MODELS, range(100), run.path, progress=False, **options)

    run.calls, run.path = Counter(), tmp_path / "race.jaxsel"
    return run


def test_it_stops_at_the_budget_the_confidence_and_a_confirmation_and_never_pays_twice(race):
    assert (race(budget=10).labels, race.calls.total()) == (10, 10)
    estimate = race()
    assert (estimate.best, estimate.level, estimate.can_stop) == ("d", "estimate", True)
    assert estimate.value.low <= TRUTH["d"] <= estimate.value.high
    assert race() == estimate
    confirmed = race(confirm=True, workers=3)
    assert (confirmed.best, confirmed.confirmation.state) == ("d", "confirmed")
    assert estimate.labels < confirmed.labels == race.calls.total() == len(race.calls) < 400
    for item, model, grade, _ in jaxsel.Selection(race.path).grades():
        assert grade == SCORES[int(item), MODELS[model]]


def test_workers_call_at_the_same_time(race):
    together = threading.Barrier(4, timeout=60)
    assert race(lambda model, item: together.wait() / 3, workers=4, budget=12).labels == 12


@pytest.mark.parametrize("workers", [1, 3])
def test_ctrl_c_loses_only_the_interrupted_call(race, workers):
    turns = iter(range(1000))

    def interrupted(model, item):
        if next(turns) == 14:
            raise KeyboardInterrupt
        return SCORES[item, model]

    with pytest.raises(KeyboardInterrupt):
        race(interrupted, workers=workers)
    assert len(jaxsel.Selection(race.path).grades()) == race.calls.total() - 1
    assert race(budget=30).pending == 0
    assert race.calls.total() == len(race.calls) + 1 == 31


def test_failures_are_recorded_and_reported_and_never_taken_for_grades(race):
    results = iter([1, math.nan, 0, 1.5, True, None, "1", np.float32(0.5), -math.inf])
    with pytest.warns(UserWarning, match="6 of 10 calls gave no grade"):
        status = race(lambda model, item: next(results), budget=10)
    found = jaxsel.Selection(race.path).grades()
    assert (status.labels, status.skipped) == (4, 6)
    assert sorted(each.grade for each in found if not each.failure) == [0, 0.5, 1, 1]
    reasons = " ".join(each.failure for each in found)
    assert all(text in reasons for text in ("nan", "1.5", "None", "'1'", "StopIteration"))
    assert (race(budget=10, retry=True).labels, race.calls.total()) == (10, 16)


@pytest.mark.parametrize(("broken", "message"), [(range(4), "on all of"), ([0], "model 'd'")])
def test_a_function_that_always_fails_ends_the_run_and_can_be_mended(race, broken, message):
    with pytest.raises(jaxsel.InputError, match=f"{message}.*KeyError: 'API_KEY'"):
        race(lambda model, item: {}["API_KEY"] if model in broken else SCORES[item, model])
    assert sum(times for (model, _), times in race.calls.items() if model in broken) == 10
    assert race(budget=80).skipped == 0


def test_a_race_is_not_mixed_with_another(race):
    race(budget=4)
    with pytest.raises(jaxsel.InputError, match="differs from this one in its scale and tolerance"):
        race(scale=(0, 2), tolerance=3)
    with pytest.warns(UserWarning, match="another race is running"):
        race(lambda model, item: race(), budget=5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"evaluate": 3}, "must be a function"),
        ({"models": "ab"}, "list of names or a dict"),
        ({"models": ["a", "a "]}, "repeats 'a'"),
        ({"items": []}, "items is empty"),
        ({"items": [{"question": "?"}]}, r"dict\(enumerate"),
        ({"scale": (1, 0)}, "a scale is"),
        ({"workers": 0}, "workers must be"),
        ({"spend": -1}, "spend must be a number above 0"),
        ({"per_minute": "5"}, "per_minute must be"),
        ({"repeats": 101}, "repeats must be at most 100"),
        ({"retry_on": ["429"]}, "classes of errors"),
        ({"judge": "gpt"}, "judge must be a function"),
        ({"costs": {"a": 1}}, "no cost for 'b'"),
        ({"items": range(1_000_001)}, "up to 2,000,000 outputs"),
    ],
)
def test_bad_arguments_leave_no_file(tmp_path, arguments, message):
    fine = {"evaluate": max, "models": ["a", "b"], "items": [1, 2], "into": tmp_path / "r.jaxsel"}
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.race(**fine | arguments)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_prices_and_costs(race):
    prices = {"d": 9, "b": 1, "c": 5, "a": 0}
    assert TRUTH["d"] - TRUTH["b"] < 0.25 < TRUTH["d"] - TRUTH["a"]
    status = race(tolerance=25, prices=prices, costs=prices, confirm=True)
    assert status.best == "b"
    assert status.level != "estimate"


@pytest.mark.slow
def test_the_command_survives_a_kill(tmp_path):
    np.save(tmp_path / "scores.npy", SCORES)
    script, calls, path = tmp_path / "mine.py", tmp_path / "calls", tmp_path / "r.jaxsel"
    calls.touch()
    script.write_text(f"""
import numpy, time
scores, models, items = numpy.load({str(tmp_path / "scores.npy")!r}), {MODELS}, range(100)
def evaluate(model, item):
    with open({str(calls)!r}, "a") as file:
        file.write(f"{{model}}-{{item}} ")
    time.sleep(0.02)
    return scores[item, model]
""")
    arguments = "race", script, "--into", path, "--workers", "3", "--confirm"
    with subprocess.Popen([sys.executable, "-m", "jaxsel", *arguments]) as running:
        while len(calls.read_text().split()) < 30 and running.poll() is None:
            time.sleep(0.01)
        running.kill()
    assert "Confirmed: no other model beats it" in " ".join(command(*arguments).split())
    made = calls.read_text().split()
    assert len(made) - len(set(made)) <= 3
    command("export", path, "--out", tmp_path / "grades.csv")
    assert len(rows(tmp_path / "grades.csv")) == len(set(made))
