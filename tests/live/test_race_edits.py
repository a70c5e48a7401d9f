"""Running a race again after an edit, with repeats, and with a judge. All grades are simulated."""

import dataclasses
import functools
import subprocess
import sys
import time
import types
from collections import Counter

import numpy as np
import pandas as pd
import pydantic
import pytest

import jaxsel
from jaxsel.live.race.definitions import definition
from tests.helpers import command

LOTS = np.random.default_rng(0).random((120, 100))
PROMPTS = {"a": "95 percent", "b": "70 percent", "c": "50 percent", "d": "30 percent"}


def grade(prompt, item):
    skill = int(prompt.split()[0])
    return float(LOTS[item, skill] < skill / 100)


@pytest.fixture
def race(tmp_path):
    def run(models=PROMPTS, items=range(100), evaluate=grade, **options):
        def counted(prompt, item):
            run.calls[prompt, item] += 1
            return jaxsel.Outcome(evaluate(prompt, item), f"{prompt} on <{item}>", cost=0.5)

        return jaxsel.race(counted, models, items, run.path, progress=False, **options)

    run.calls, run.path = Counter(), tmp_path / "race.jaxsel"
    return run


def test_an_edited_winner_starts_afresh_and_nothing_else_is_paid_twice(race, capsys):
    first = race(confirm=True)
    assert (first.best, first.gate) == ("a", "passed")
    kept = sum(prompt != PROMPTS["a"] for prompt, _ in race.calls)
    edited = race(PROMPTS | {"a": "18 percent"})
    said = " ".join(capsys.readouterr().err.split())
    assert "start afresh: 'a'" in said and "confirmation of a is withdrawn" in said
    assert f"Reused {kept} stored grades. That saves as many calls, which cost {kept / 2:g}" in said
    assert (edited.best, edited.level) == ("b", "estimate") and edited.gate != "passed"
    for found in jaxsel.Selection(race.path).grades():
        prompt = "18 percent" if found.model == "a" else PROMPTS[found.model]
        assert found.grade == grade(prompt, int(found.item_id))
        assert found.output == f"{prompt} on <{found.item_id}>"
    assert race().best == "a"  # the old version's grades come back
    assert max(race.calls.values()) == 1
    assert race().spent == len(race.calls) / 2


def test_models_and_items_come_and_go(race):
    race(budget=30)
    fewer = race({"b": PROMPTS["b"], "0": "99 percent"}, range(20, 120))
    assert (fewer.best, len(fewer.models), fewer.items) == ("0", 2, 100)
    race(items={n: (n + 1) % 100 if n < 50 else n for n in range(100)}, budget=60)
    for found in jaxsel.Selection(race.path).grades():
        item = int(found.item_id) + (int(found.item_id) < 50)
        assert found.output == f"{PROMPTS[found.model]} on <{item}>"


def test_the_outputs_are_shown(race, tmp_path):
    race()
    assert "95 percent on <" in command("compare", race.path, "a", "b")
    page = jaxsel.write_report(race.path, tmp_path / "report.html").read_text()
    assert "95 percent on &lt;" in page and "The calls cost" in page
    selection = jaxsel.Selection(race.path)
    figures = jaxsel.plot(selection)
    assert figures["gap"].axes[0].get_yticklabels()[0].get_text() == "a"
    assert figures["confidence"].axes[0].lines[0].get_xdata()[-1] == selection.status().labels
    assert "<td>a</td>" in selection.status()._repr_html_()


def test_the_last_of_many_attempts_is_trusted_less_on_new_items(race, tmp_path):
    close, sure = {"a": "100", "b": "94"}, {"tolerance": 0, "confidence": 0.999999}

    def evaluate(prompt, item):
        return item % 10 != 0 if prompt == "100" else item % 6 != 1

    for attempt in range(6):
        race(close | {"a": f"10 percent, attempt {attempt}"}, budget=1, evaluate=evaluate, **sure)
    fresh = jaxsel.race(evaluate, close, range(100), tmp_path / "fresh.jaxsel", **sure)
    tuned = race(close, evaluate=evaluate, **sure)
    assert (tuned.best, tuned.level) == (fresh.best, fresh.level) == ("a", "certain")
    assert tuned.population_confidence < fresh.population_confidence - 0.1


@dataclasses.dataclass
class Config:
    prompt: str
    temperature: float = 0


def prompting(text):
    return lambda item: text + item


def with_examples(text):
    examples = [text]
    return lambda item: "".join(examples) + item


def with_a_method(text):
    class Prompt:
        template = text

        def __call__(self, item):
            return self.template + item

    return Prompt


def with_a_schema(text):
    return pydantic.create_model("Reply", answer=(str, pydantic.Field(description=text)))


@pytest.mark.parametrize(
    "make",
    [
        lambda text: {"prompt": [text], "n": 1},
        Config,
        prompting,
        lambda text: functools.partial(max, text),
        lambda text: jaxsel.Versioned(object(), text),
        lambda text: np.array([text]),
        lambda text: text.format,
        lambda text: {"client": jaxsel.Versioned(object(), text)},
        lambda text: dict.fromkeys(["a b?", "c d?"][:: 1 if text == "one" else -1]),
        with_examples,
        with_a_method,
        with_a_schema,
    ],
)
def test_a_definition_follows_the_value(make):
    assert definition(make("one")) == definition(make("one")) != definition(make("two"))
    assert definition(make("one")).is_complete


def test_a_definition_follows_a_file_and_only_what_is_read_of_a_module(tmp_path, monkeypatch):
    prompts, path = types.ModuleType("prompts"), tmp_path / "prompt.txt"
    monkeypatch.setitem(sys.modules, "prompts", prompts)

    def digests(first, second):
        prompts.FIRST, prompts.SECOND = first, second
        path.write_text(first)
        return definition(lambda item: prompts.FIRST + item), definition(path)

    assert digests("a", "b") == digests("a", "c")
    assert not set(digests("a", "b")) & set(digests("c", "b"))


def test_a_log_that_a_function_keeps_is_no_edit():
    log = []

    def model(item):
        log.append(item)

    before = definition(model)
    model("x")
    assert definition(model) == before and not before.is_complete


def test_a_gate_stays_about_the_named_model_after_an_edit(race):
    race(budget=4)
    jaxsel.Selection(race.path).confirm("a")
    assert race(confirm=True).gate == "passed"
    edited = race(PROMPTS | {"a": "18 percent"}, confirm=True)
    assert (edited.best, edited.confirmation.candidate, edited.gate) == ("b", "a", "failed")


def test_a_call_that_outlives_its_timeout_is_paid_for_and_is_no_grade(race):
    def slow_at_first(prompt, item):
        time.sleep(0.3 if race.calls.total() == 1 else 0.02)
        return 1

    with pytest.warns(UserWarning, match="no answer within"):
        status = race(evaluate=slow_at_first, timeout=0.2, budget=30)
    assert status.skipped >= 1 and status.labels + status.skipped == race.calls.total()
    assert status.spent == race.calls.total() / 2


def test_a_reviewer_reads_the_output_and_corrects_it_by_item_and_model(race):
    race(budget=40)
    selection = jaxsel.Selection(race.path)
    (question,) = selection.ask(1, review=True)
    assert "percent on <" in question.details["output"] and "model" not in question.details
    item, model, old, *_ = selection.grades()[0]
    selection.tell(
        pd.DataFrame([{"item_id": item, "model": model, "grade": 1 - old}]), replace=True
    )
    assert selection.grades()[0][:3] == (item, model, 1 - old)


def test_a_definition_is_the_same_in_another_process():
    code = "from jaxsel.live.race.definitions import *; print(definition([{'a', 'b', 'c'}]).digest)"
    other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert other.stdout.strip() == definition([{"c", "a", "b"}]).digest


def test_an_opaque_model_is_warned_of(race):
    models = {"a": object(), "b": jaxsel.Versioned(object(), 1)}
    race(models, evaluate=lambda model, item: 1, budget=2)
    with pytest.warns(UserWarning, match="reused for 'a', though"):
        race(models, evaluate=lambda model, item: 1, budget=2)


def test_with_repeats_the_verdict_is_about_the_expected_grade(race):
    rng = np.random.default_rng(0)

    def sampled(prompt, item):
        return rng.random() < int(prompt.split()[0]) / 100

    once = race(items=range(3), evaluate=sampled, tolerance=0)
    assert (once.scope, once.level) == ("pool", "certain")
    often = race(items=range(3), evaluate=sampled, tolerance=0, repeats=60, confirm=True)
    assert (often.scope, often.level, often.best, often.items) == ("expected", "confirmed", "a", 3)
    assert 1 < max(race.calls.values()) <= 60
    assert {found.item_id for found in jaxsel.Selection(race.path).grades()} == {"0", "1", "2"}
    assert "in the long run" in " ".join(command("status", race.path).split())


def test_a_biased_judge_is_called_once_for_each_cell_and_decides_nothing(race):
    judged = Counter()

    async def judge(prompt, item):
        judged[prompt, item] += 1
        return 1 if prompt == PROMPTS["b"] else 0.6 * grade(prompt, item)

    race(judge=judge, workers=4, budget=20)
    status = race(judge=judge, confirm=True)
    assert (status.best, status.gate, status.judge.favourite) == ("a", "passed", "b")
    assert list(status.judge.flattered) == ["b"]
    assert judged.total() == len(judged) == 400 > status.labels == race.calls.total()
    assert "it flatters b by" in " ".join(command("status", race.path).split())


def test_a_notebook_can_run_its_cells_again(tmp_path):
    frame = pd.DataFrame({"item_id": ["x", "y", "z"], "one": list("aab"), "two": list("abb")})
    start = functools.partial(jaxsel.Selection.start, into=tmp_path / "s.jaxsel", reopen=True)
    start(frame).tell(pd.DataFrame({"item_id": ["y", "z"], "label": ["a", None]}))
    assert start(frame).labels() == {"y": "a"}
    with pytest.raises(jaxsel.InputError, match="other data or options"):
        start(frame.assign(two=list("bbb")))
