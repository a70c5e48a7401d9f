"""Graded outputs from logs that lm-evaluation-harness and Inspect wrote themselves."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import jaxsel
from jaxsel.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

LOGS = Path(__file__).parent / "logs"


def harness(task, grade=(0, 1), **hints):
    """The models are large and small, in that order."""
    return jaxsel.load(sorted(LOGS.glob(f"lm_eval/*/samples_{task}_*")), grade=grade, **hints)


@pytest.fixture
def inspect():
    pytest.importorskip("inspect_ai")

    def load(*paths, grade=(0, 1), **hints):
        return jaxsel.load([LOGS / "inspect" / path for path in paths], grade=grade, **hints)

    return load


def test_generated_texts():
    with pytest.raises(InputError, match="Choose one with --filter"):
        harness("write")
    found = harness("write", filter="whole")
    assert found.outputs.tolist() == [["4", "4"], ["007", ""], [" It is\nParis", "It is Lyon\n"]]
    assert found.scores.tolist() == [[1, 1], [1, 0], [0, 0]]
    assert found.details["input"][1] == "Which agent is Bond?"
    assert harness("write", filter="last-word").scores[2].tolist() == [1, 0]
    with pytest.raises(InputError, match="'bleu' is not a number for each output"):
        harness("write", filter="whole", logged_metric="bleu")


def test_outputs_can_be_graded_anew():
    found = harness("write", grade=(1, 5), filter="whole", ignore="exact_match")
    assert np.isnan(found.scores).all()
    with pytest.warns(UserWarning, match="No known score is above 1"):
        harness("write", grade=(0, 10), filter="whole")


@pytest.mark.parametrize("metric", ["acc", "acc_norm"])
def test_the_output_is_the_choice_that_the_metric_judged(metric):
    found = harness("choose", logged_metric=metric)
    classes = harness("choose", grade=None, logged_metric=metric)
    np.testing.assert_array_equal(found.scores, classes.predictions == classes.labels[:, None])
    np.testing.assert_array_equal(found.scores, found.outputs == [["4"], ["007"], ["Paris"]])


@pytest.mark.parametrize("metric", ["acc", "acc_mutual_info"])
def test_choices_that_are_logged_twice(metric):
    found = harness("inform", logged_metric=metric)
    np.testing.assert_array_equal(found.scores, found.outputs == [["4"], ["007"], ["Paris"]])


def test_choices_that_are_prompts():
    found = harness("fill")
    right = [["4 What is 2 + 2?"], ["007 Which agent is Bond?"], ["Paris The capital of France?"]]
    np.testing.assert_array_equal(found.scores, found.outputs == right)


def test_log_likelihoods():
    assert harness("continue").scores[2, 1] == 0
    assert harness("continue", grade=(-9, 0), logged_metric="perplexity").scores[2, 1] == -7.93
    found = harness("read", grade=(-9, 0))
    np.testing.assert_array_equal(found.scores, found.outputs.astype(float))


def test_each_task_takes_the_first_metric_that_it_has():
    found = harness("[cw]*", filter="whole", logged_metric=["acc_norm", "acc", "exact_match"])
    assert found.ids[2::3].tolist() == ["choose/2/none", "continue/2/none", "write/2/whole"]
    assert found.scores[2::3, 1].tolist() == [1, 0, 0]


def test_inspects_two_formats(inspect):
    found = inspect("plain")
    assert found.model_names == ("mockllm/small", "mockllm/large")
    texts = dict(zip(found.ids, found.outputs.tolist(), strict=True))
    assert texts["quiz/city/1"] == ["Lyon\n", " It is\nParis"]
    assert texts["quiz/spy/1"] == ["", "007"]
    assert found.scores.sum(axis=0).tolist() == [1, 3]
    assert "system: Be brief.\nuser: Which agent is Bond?" in found.details["input"]


def test_several_scorers(inspect):
    with pytest.raises(InputError, match="choose one of 'match', 'judge', 'style/stars'"):
        inspect("scorers")
    assert inspect("scorers", logged_metric="judge").scores.sum(axis=0).tolist() == [2.5, 1]
    found = inspect("scorers", logged_metric="style/stars", grade=(1, 5))
    assert found.scores.sum(axis=0).tolist() == [10, 13]


def test_a_scorer_as_the_judge(inspect):
    found = inspect("scorers", judge_column="judge", logged_metric="match")
    assert found.judge.sum(axis=0).tolist() == [2.5, 1]
    assert found.scores.sum(axis=0).tolist() == [3, 1]


def test_the_means_over_epochs_are_inspects_own(inspect):
    from inspect_ai.log import read_eval_log

    found = inspect("epochs")
    assert found.reading.has_repeats
    assert found.ids[found.details["target"] == "4"].tolist() == ["quiz/sum/1", "quiz/sum/2"]
    small = found.model_names.index("mockllm/small")
    assert found.outputs[found.details["target"] == "4", small].tolist() == ["4", "5"]
    for log in map(read_eval_log, LOGS.glob("inspect/epochs/*")):
        mean = found.scores[:, found.model_names.index(log.eval.model)].mean()
        assert mean == pytest.approx(log.results.scores[0].metrics["accuracy"].value)


def test_a_failed_sample_has_no_score(inspect):
    with pytest.warns(UserWarning, match="flaky failed on 1 of quiz's samples"):
        found = inspect("plain", "errors")
    np.testing.assert_array_equal(found.scores[found.ids == "quiz/spy/1"], [[0, 1, np.nan]])
    assert found.outputs[found.ids == "quiz/spy/1", 2].tolist() == ["[error]"]


def test_runs_that_cannot_be_used(inspect, write):
    with pytest.raises(InputError, match="mockllm/large has two runs of quiz"):
        inspect("plain", "scorers")
    text = next(LOGS.glob("inspect/plain/*.json")).read_text()
    with pytest.raises(InputError, match="marked 'cancelled'"):
        inspect(write("stopped.json", text.replace('"success"', '"cancelled"')))
    with pytest.raises(InputError, match=r"cut\.eval: Inspect cannot read it"):
        inspect(write("cut.eval", "PK"))


def test_inspects_logs_need_a_scale_and_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "inspect_ai.log", None)
    with pytest.raises(InputError, match="as in --grade 0:1"):
        jaxsel.load(LOGS / "inspect/plain")
    with pytest.raises(InputError, match=r"\[inspect\]"):
        jaxsel.load(LOGS / "inspect/plain", grade=(0, 1))


def test_without_a_scale_a_folder_of_tables_passes_over_inspects_logs(write):
    folder = write("runs/p.csv", "id,a,b\n1,x,y\n2,y,x\n").parent
    shutil.copy(next(LOGS.glob("inspect/plain/*.eval")), folder)
    assert jaxsel.load(folder).class_names == ("x", "y")
