"""Async functions, limits, retries and money, against a server on loopback."""

import asyncio
import threading
import time

import numpy as np
import openai
import pytest

import jaxsel
from experiments.chat_mock import ChatMock
from tests.helpers import command, rows, simulated_scores

SCORES = simulated_scores(items=100, models=4)
MODELS = {name: number for number, name in enumerate("dbca")}


def graded(prompt):
    model, item = map(int, prompt.split())
    return str(SCORES[item, model])


def through(url):
    client = openai.AsyncOpenAI(base_url=url, api_key="none", max_retries=0)

    async def evaluate(model, item):
        messages = [{"role": "user", "content": f"{model} {item}"}]
        reply = await client.chat.completions.create(model="mock", messages=messages)
        text = reply.choices[0].message.content
        return jaxsel.Outcome(float(text), output=f"={text}", cost=0.25)

    return evaluate


@pytest.fixture
def race(tmp_path):
    def run(evaluate, **options):
        return jaxsel.race(evaluate, MODELS, range(100), run.path, progress=False, **options)

    run.path = tmp_path / "race.jaxsel"
    return run


def test_refusals_are_retried_and_timeouts_never_become_grades(race):
    mock = ChatMock(graded, latency=0.01, refused=0.2, hanging=0.1)
    options = {"workers": 16, "budget": 48, "timeout": 2, "retry_on": openai.RateLimitError}
    with mock.serving() as url, pytest.warns(UserWarning, match="TimeoutError: no answer within"):
        status = race(through(url), **options)
    found = jaxsel.Selection(race.path).grades()
    assert len(mock.arrivals) > len(found) == status.labels + status.skipped
    assert {each.failure for each in found} == {"", "TimeoutError: no answer within 2 s"}
    for each in (each for each in found if not each.failure):
        assert each.grade == SCORES[int(each.item_id), MODELS[each.model]]
        assert (each.output, each.cost) == (f"={each.grade}", 0.25)
    assert status.spent == status.labels / 4
    command("export", race.path, "--out", race.path.with_suffix(".csv"))
    exported = [row for row in rows(race.path.with_suffix(".csv")) if row["grade"]]
    assert {(row["output"][:2], row["cost"]) for row in exported} == {("'=", "0.25")}


def test_it_runs_inside_a_running_loop_and_a_client_outlives_a_race(race):
    async def cell(evaluate):
        return race(evaluate, budget=6), race(evaluate, budget=12, workers=4)

    with ChatMock(graded, latency=0).serving() as url:
        first, second = asyncio.run(cell(through(url)))
    assert (first.labels, second.labels, second.skipped) == (6, 12, 0)


@pytest.mark.parametrize("workers", [1, 8])
def test_only_calls_in_flight_exceed_the_money_and_a_second_run_counts_the_first(race, workers):
    made = []

    def evaluate(model, item):
        made.append(0.5 + model)
        return jaxsel.Outcome(SCORES[item, model], cost=0.5 + model)

    for spend in (20, 20, 45):
        before = sum(made)
        status = race(evaluate, spend=spend, workers=workers, tolerance=0, confidence=0.9999)
        assert spend <= status.spent == sum(made) < spend + 3.5 * workers
        assert (before < spend or sum(made) == before) and not status.pending


def test_money_needs_costs(race):
    with pytest.raises(jaxsel.InputError, match="spend needs to know"):
        race(lambda model, item: 1, spend=5)
    assert race(lambda model, item: 1, spend=5, costs=dict.fromkeys(MODELS, 1)).spent == 5


def test_calls_and_their_retries_keep_the_pace(race):
    starts = []

    def evaluate(model, item):
        starts.append(time.monotonic())
        if len(starts) in (2, 5):
            raise ConnectionError
        return 1

    status = race(evaluate, per_minute=1200, workers=8, budget=12, retry_on=(ConnectionError,))
    assert (status.labels, len(starts)) == (12, 14)
    assert (np.sort(starts) - min(starts) > 0.05 * (np.arange(14) - 2)).all()


def test_a_plain_function_that_hangs_is_left_behind(race):
    release = threading.Event()
    with pytest.warns(UserWarning, match="TimeoutError"):
        status = race(lambda model, item: model or release.wait(), timeout=0.2, budget=4, workers=4)
    release.set()
    assert status.skipped >= 1
    found = jaxsel.Selection(race.path).grades()
    assert all(each.grade is None for each in found if each.model == "d")


@pytest.mark.slow
def test_observed_costs_steer_the_race(tmp_path):
    def calls_of_first(cost):
        def evaluate(model, item):
            return jaxsel.Outcome(0.5, cost=cost if model == "a" else 1)

        path, options = tmp_path / f"{cost}.jaxsel", {"budget": 200, "tolerance": 0}
        jaxsel.race(evaluate, list("abcd"), range(100), path, confidence=0.999, **options)
        return sum(each.model == "a" for each in jaxsel.Selection(path).grades())

    assert calls_of_first(64) < calls_of_first(1) / 2
