"""In the logs of lm-evaluation-harness, the logged metric decides."""

import json

import pytest

import jaxsel
from jaxsel.kinds.classes.pools import opened

CHOICES = ["yes", "certainly not"]


def choosing(doc_id, scores, target=1, **metrics):
    arguments = [{"arg_0": "Is it?", "arg_1": f" {choice}"} for choice in CHOICES]
    return {
        "doc_id": doc_id,
        "target": str(target),
        "arguments": {f"gen_args_{number}": pair for number, pair in enumerate(arguments)},
        "filtered_resps": [[str(score), "False"] for score in scores],
        "filter": "none",
        "metrics": list(metrics),
    } | metrics


def answering(doc_id, response, target="So it is 4.", filter="none", **metrics):
    sample = {"doc_id": doc_id, "target": target, "filtered_resps": [response], "filter": filter}
    return sample | {"metrics": list(metrics)} | metrics


@pytest.fixture
def log(write):
    def to_file(folder, samples, task="quiz"):
        name = f"logs/{folder}/samples_{task}_2026-02-03T04-05-06.789.jsonl"
        return write(name, "\n".join(map(json.dumps, samples)))

    return to_file


@pytest.fixture
def scores(tmp_path):
    def right_answers(**hints):
        collection = jaxsel.load(tmp_path / "logs", **hints)
        right = (collection.predictions == collection.labels[:, None]).sum(axis=0).tolist()
        return dict(zip(collection.model_names, right, strict=True))

    return right_answers


def test_acc_norm_divides_by_the_length_of_each_choice(log, scores, tmp_path):
    log("a", [choosing(0, [-3, -6], acc_norm=1.0), choosing(1, [-1, -9], acc_norm=0.0)])
    log("b", [choosing(0, [-1, -9], acc_norm=0.0), choosing(1, [-1, -9], acc_norm=0.0)])
    assert scores() == {"a": 1, "b": 0}
    assert jaxsel.load(tmp_path / "logs").predictions.tolist() == [[1, 0], [0, 0]]


def test_of_two_metrics_the_option_chooses(log, scores):
    log("a", [choosing(0, [-3, -6], target=0, acc=1.0, acc_norm=0.0)])
    log("b", [choosing(0, [-9, -6], target=0, acc=0.0, acc_norm=0.0)])
    with pytest.warns(UserWarning, match="compared by 'acc'.*--logged-metric"):
        assert scores() == {"a": 1, "b": 0}
    assert scores(logged_metric="acc_norm") == {"a": 0, "b": 0}
    with pytest.raises(jaxsel.InputError, match="no 'f1'"):
        scores(logged_metric="f1")


def test_a_document_may_have_several_right_choices(log, scores):
    log("a", [choosing(0, [-1, -2], target=[0, 1], acc=1.0)])
    log("b", [choosing(0, [-2, -1], target=[0, 1], acc=1.0)])
    assert scores() == {"a": 1, "b": 1}


def test_one_continuation_is_scored_by_its_metric(log, scores):
    for model, right in {"a": [1, 1, 0], "b": [0, 1, 0]}.items():
        pair = ["-2.5", "False"]
        log(model, [answering(n, pair, perplexity=-2.5, acc=acc) for n, acc in enumerate(right)])
    assert scores() == {"a": 2, "b": 1}


def test_several_filters_need_the_option(log, scores):
    for model, (text, right) in {"a": ("4", 1.0), "b": ("5", 0.0)}.items():
        strict = answering(0, "[invalid]", filter="strict", exact_match=0.0)
        log(model, [strict, answering(0, text, filter="loose", exact_match=right)])
        log(model, [choosing(0, [-2, -1], acc=1.0)], task="other")
    with pytest.raises(jaxsel.InputError, match=r"'strict', 'loose'.*--filter"):
        scores()
    with pytest.warns(UserWarning, match="different metrics"):
        assert scores(filter="loose") == {"a": 2, "b": 1}


def test_a_label_that_no_model_gave_is_no_typo(log, tmp_path):
    for model in "ab":
        log(model, [choosing(0, [-1, -9], acc=0.0)])
    assert opened(jaxsel.load(tmp_path / "logs"), []).class_names == ("0", "1")


@pytest.mark.parametrize(
    "layout", ["{m}", "{m}/{t}", "{t}/{m}", "run/{m}/{t}-{m}/x", "{m}/org__{m}"]
)
def test_the_folders_that_tell_models_apart_name_them(log, scores, layout):
    for task in ("quiz", "test"):
        log(layout.format(m="a", t=task), [choosing(0, [-2, -1], acc=1.0)], task)
        log(layout.format(m="b", t=task), [choosing(0, [-1, -2], acc=0.0)], task)
    assert scores() == {"a": 2, "b": 0}


@pytest.mark.parametrize(
    ("sample", "task", "message"),
    [
        (answering(0, "a b", rouge=0.5), "quiz", "only by a metric that is 0 or 1"),
        (answering(1, "4", exact_match=1), "quiz", "no row for the ids 'quiz/0/none'"),
        (answering(0, "4", exact_match=1), "test", "no log of the task quiz for 'b'"),
        ({"doc_id": 0}, "quiz", "not as the harness logs it"),
    ],
)
def test_logs_that_cannot_be_compared_are_refused(log, scores, sample, task, message):
    log("a", [answering(0, "4", exact_match=1)])
    log("b", [sample], task)
    with pytest.raises(jaxsel.InputError, match=message):
        scores()


def test_an_unknown_metric_is_not_taken_for_accuracy(log, scores):
    log("a", [answering(0, "4", toxic=1)])
    with pytest.raises(jaxsel.InputError, match="--logged-metric which of 'toxic'"):
        scores()
    assert scores(logged_metric="toxic") == {"a": 1}
