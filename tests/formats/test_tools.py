"""The files of DeepEval and Ragas, which wrote those in logs/, of MT-Bench and of a batch."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxsel
from jaxsel.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAN = np.nan
LOGS = Path(__file__).parent / "logs"
QUESTIONS = [f"Name the capital of {country}." for country in ("France", "Peru", "Kenya")]


def load(source, grade=(0, 1), **hints):
    return jaxsel.load(source, grade=grade, **hints)


def as_lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    ("tool", "metric"), [("deepeval", "Exact Match"), ("ragas", "exact_match")]
)
def test_runs_are_joined_on_their_inputs_in_any_order(tool, metric):
    with pytest.raises(InputError, match=f"choose one of '{metric}'.*--logged-metric"):
        load(LOGS / tool)
    for option in ("logged_metric", "label_column"):
        found = load(LOGS / tool, **{option: metric})
        assert (found.model_names, found.ids.tolist()) == (("large", "small"), QUESTIONS)
        assert found.scores.tolist() == [[1, 1], [1, 0], [1, 0]]
        assert found.outputs[2].tolist() == ["Nairobi", "Mombasa"]
        assert "atlas" not in str(found.details)


def test_deepevals_metric_in_which_lower_is_better_and_which_once_failed():
    with pytest.warns(UserWarning, match="Lower is better in 'Wordiness'"):
        found = load(LOGS / "deepeval", logged_metric="Wordiness")
    np.testing.assert_array_equal(found.scores, [[0.75, 0.75], [0.75, 0], [0.75, NAN]])


def test_deepevals_runs_without_names_go_by_their_hyperparameters(write):
    files = [
        write(f"test_run_20260101_12000{n}.json", (LOGS / f"deepeval/{name}.json").read_text())
        for n, name in enumerate(["small", "large"])
    ]
    assert load(files, logged_metric="Exact Match").model_names == ("small", "large")


@pytest.mark.parametrize(
    ("cases", "output", "metrics", "name"),
    [
        ("testCases", "actualOutput", "metricsMetadata", "metric"),
        ("test_results", "actual_output", "metrics_data", "name"),
    ],
)
def test_deepevals_other_spellings(write, cases, output, metrics, name):
    case = {"input": "Greet", output: "Hi", metrics: [{name: "Tone", "score": 0.7}]}
    found = load(write("run.json", json.dumps({cases: [case]})))
    assert (found.outputs.tolist(), found.scores.tolist()) == ([["Hi"]], [[0.7]])


def test_one_metric_as_the_judge_and_another_as_the_grades():
    judge = "non_llm_string_similarity"
    found = load(LOGS / "ragas", judge_column=judge)
    assert found.judge[:, 1].tolist() == [1, 0.75, 0]
    assert np.isnan(found.scores).all()
    found = load(LOGS / "ragas", judge_column=judge, logged_metric="exact_match")
    assert found.scores[:, 1].tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("header", "scores"),
    [
        ("question,contexts,answer,faithfulness", [0.25, 1, NAN]),
        ("user_input,reference,retrieved_contexts,context_recall", [0.25, 1, NAN]),
        ("user_input,reference,response,noise_sensitivity(mode=relevant)", [0.75, 0, NAN]),
    ],
)
def test_ragas_with_other_headings_and_a_question_that_comes_twice(write, header, scores):
    found = load(write("a.csv", f"{header}\nWhy?,c,x,0.25\nHow?,c,y,1\nWhy?,c,z,\n"))
    assert found.ids.tolist() == ["Why?", "How?", "Why? (2)"]
    assert found.outputs[:, 0].tolist() == ["x", "y", "z"]
    np.testing.assert_array_equal(found.scores[:, 0], scores)


def test_ragas_with_ids_of_the_users_own(write):
    path = write("a.csv", "case,user_input,response,recall\n007,Who?,x,1\n7,Why?,y,0\n")
    found = load(path, id="case")
    assert (found.ids.tolist(), found.scores.tolist()) == (["007", "7"], [[1], [0]])


@pytest.mark.parametrize(("row", "message"), [("Mean,,0.5", "sum up"), (",,0.5", "no user_input")])
def test_a_row_added_below_ragas_table_is_refused(write, row, message):
    with pytest.raises(InputError, match=f"row 3.*{message}"):
        load(write("a.csv", f"user_input,response,recall\nWho?,x,1\n{row}\n"))


def test_without_a_scale_ragas_headings_may_hold_classes(write):
    path = write("a.csv", "user_input,response,other\nq1,yes,no\nq2,no,yes\n")
    assert jaxsel.load(path, id="user_input").model_names == ("response", "other")


def judgment(model, turn, answer, score, judge="big"):
    first = f"[Question]\nAdd.\n\n[The Start of Assistant's Answer]\n{answer}\n"
    second = (
        "<|The Start of Assistant A's Conversation with User|>\n\n### User:\nAdd.\n\n"
        f"### Assistant A:\n2\n\n### User:\nAgain.\n\n### Assistant A:\n{answer}\n\n"
        "<|The End of Assistant A's Conversation with User|>"
    )
    prompt = first + "[The End of Assistant's Answer]" if turn == 1 else second
    line = {"question_id": 5, "model": model, "judge": [judge, "single-v1"], "turn": turn}
    return line | {"user_prompt": prompt, "score": score}


def test_each_of_mt_benchs_turns_is_an_item(write):
    lines = [("a", 1, "2", 9), ("a", 2, "4", -1), ("b", 1, "$ERROR$", 1), ("b", 2, "5", 3)]
    lines.append(("b", 2, "5", 4))
    found = load(write("big.jsonl", as_lines(*(judgment(*line) for line in lines))), (1, 10))
    assert found.ids.tolist() == ["5/1", "5/2"]
    np.testing.assert_array_equal(found.scores, [[9, NAN], [NAN, 3.5]])
    assert found.outputs[0].tolist() == ["2", "[error]"]
    assert found.outputs[1, 0] == "[Turn 1]\n2\n\n[Turn 2, to be graded]\n4"
    assert found.details["question"].tolist() == ["Add.", "[Turn 1]\nAdd.\n\n[Turn 2]\nAgain."]


def answered(item, body):
    response = {"status_code": 200, "body": {"model": "secret"} | body}
    return {"id": "request", "custom_id": item, "response": response, "error": None}


def chat(item, *texts, **message):
    choices = [{"message": {"content": text} | message} for text in texts]
    return answered(item, {"choices": choices})


def test_graders_see_only_what_a_batchs_model_said(write):
    call = {"id": "call_1", "function": {"name": "add", "arguments": "[1, 2]"}}
    said = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
    first = [
        chat("q1", "Hello"),
        chat("q2", None, tool_calls=[call]),
        chat("q3", None, refusal="No"),
    ]
    second = [
        {"custom_id": "q2", "response": None, "error": {"message": "secret is down"}},
        answered("q1", {"output": [{"type": "reasoning"}, said]}),
    ]
    with pytest.warns(UserWarning, match="'b' failed on 'q2', 'q3'"):
        found = load([write("a.jsonl", as_lines(*first)), write("b.jsonl", as_lines(*second))])
    assert found.ids.tolist() == ["q1", "q2", "q3"]
    assert found.outputs.tolist() == [
        ["Hello", "Hi"],
        ["add([1, 2])", "[error]"],
        ["No", "[error]"],
    ]
    assert np.isnan(found.scores).all()
    assert not found.details


def test_a_batchs_choices_are_repeats(write):
    found = load(write("a.jsonl", as_lines(chat("q", "x", "y"))))
    assert (found.ids.tolist(), found.outputs.tolist()) == (["q/1", "q/2"], [["x"], ["y"]])


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([judgment("a", 1, "2", 9), judgment("a", 1, "2", 9, "small")], "judges 'big', 'small'"),
        ([{"question_id": 5, "judge": ["big"], "g1_winner": "tie"}], "--mode single"),
        ([{"custom_id": "q", "url": "/v1/responses", "body": {}}], "holds a batch's requests"),
        ([chat("q", "x"), chat("q", "y")], "two responses to 'q'"),
        ([answered("q", {"data": []})], "holds no text"),
        ([answered("q", {"choices": [{}]})], "not as OpenAI's Batch API writes it"),
    ],
)
def test_refusals(write, records, message):
    with pytest.raises(InputError, match=message):
        load(write("a.jsonl", as_lines(*records)), (1, 10))
