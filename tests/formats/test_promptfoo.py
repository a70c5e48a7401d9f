"""The results of promptfoo. It wrote those in logs/promptfoo/ itself."""

import json
from pathlib import Path

import numpy as np
import pytest

import jaxsel
from jaxsel.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAN = np.nan
FOLDER = Path(__file__).parent / "logs" / "promptfoo"
WRITTEN = sorted(path.name for path in FOLDER.glob("0.*"))
NEWEST = FOLDER / "0.126.0.csv"
GROUP = "Status,Score,Named Scores,Grader Reason,Comment"


def load(source, **hints):
    return jaxsel.load(source, grade=(0, 1), **hints)


def in_order(found, table):
    names = ["small/terse", "small/kind", "large/terse", "large/kind"]
    assert sorted(found.model_names) == sorted(names)
    return table[:, list(map(found.model_names.index, names))]


@pytest.mark.parametrize("name", WRITTEN)
def test_each_prompt_with_each_provider_is_a_candidate(name):
    with pytest.warns(UserWarning, match="'small/terse' failed on 'Kenya'"):
        found = load(FOLDER / name)
    assert found.ids.tolist() == found.details["country"].tolist() == ["France", "Peru", "Kenya"]
    assert in_order(found, found.outputs).tolist() == [
        ["Lyon", "Lyon", "Paris", "Paris"],
        ["Lima", "Lima,\n\nif you please"] * 2,
        ["[error]", "Nairobi", "Nairobi", "Nairobi"],
    ]
    scores = [[0, 0, 1, 1], [0.5, 1, 0.5, 1], [NAN, 1, 1, 1]]
    np.testing.assert_array_equal(in_order(found, found.scores), scores)


@pytest.mark.parametrize("name", WRITTEN)
@pytest.mark.parametrize(("metric", "on_peru"), [("right", [1] * 4), ("pass", [0, 1, 0, 1])])
def test_another_metric(name, metric, on_peru):
    found = load(FOLDER / name, logged_metric=metric)
    assert in_order(found, found.scores)[1].tolist() == on_peru


@pytest.mark.parametrize(("judge", "on_peru"), [("score", [0.5, 1] * 2), ("polite", [0, 1] * 2)])
def test_a_metric_as_the_judge(judge, on_peru):
    found = load(NEWEST, judge_column=judge)
    assert found.judge[1].tolist() == on_peru
    assert np.isnan(found.scores).all()


def test_the_web_viewers_older_csv(write):
    found = load(
        write(
            "viewer.csv",
            "word,[m] a,Grader Reason,Comment,[m] b,Grader Reason,Comment\n"
            "one,[PASS] uno,All assertions passed,,[FAIL] dos,Expected uno,\n"
            "two,[ERROR] m is down,,,[PASS] (2.00) dos,No assertions,\n",
        )
    )
    assert found.outputs.tolist() == [["uno", "dos"], ["[error]", "(2.00) dos"]]
    np.testing.assert_array_equal(found.scores, [[1, 0], [NAN, NAN]])


@pytest.mark.parametrize(
    ("words", "ids"),
    [("xxyy", ["x/1", "x/2", "y/1", "y/2"]), ("xxyz", ["x", "x (2)", "y", "z"])],
)
def test_a_test_that_comes_again_is_a_repeat_only_if_all_do(write, words, ids):
    rows = [f"{word},o{n},PASS,0.{n}0,,," for n, word in enumerate(words)]
    found = load(write("again.csv", "\n".join([f"word,[m] a,{GROUP}", *rows])))
    assert (found.ids.tolist(), found.scores[:, 0].tolist()) == (ids, [0, 0.1, 0.2, 0.3])


def test_two_runs_of_one_config_are_two_sets_of_candidates(write):
    found = load([write(f"{name}.csv", NEWEST.read_text()) for name in ("old", "new")])
    assert found.model_names[::4] == ("old/small/terse", "new/small/terse")


@pytest.mark.parametrize("as_saved", [dict, json.dumps])
def test_a_whole_response_as_the_output_names_no_model(write, as_saved):
    choices = [{"message": {"content": "Hi"}}]
    result = {"promptIdx": 0, "testIdx": 0, "provider": {"id": "http"}, "prompt": {"raw": "Greet"}}
    output = as_saved({"object": "chat.completion", "model": "secret", "choices": choices})
    result |= {"response": {"output": output}, "success": True, "vars": {"who": "me"}}
    assert load(write("run.jsonl", json.dumps(result))).outputs.tolist() == [["Hi"]]


def test_as_a_spreadsheet_saves_it(write):
    text = f"word;[m] a;{GROUP.upper().replace(',', ';')}\r\nx;'=1+1;Fail;0,5;;;\r\n"
    found = load(write("saved.csv", "\ufeff" + text))
    assert (found.outputs.tolist(), found.scores.tolist()) == ([["=1+1"]], [[0.5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"w,[m] a,{GROUP}\nx,o,PASS,1,,,\nTotal,,,1,,,\n", "row 3: the status ''"),
        (f"w,[m] a,{GROUP}\nx,o,PASS,high,,,\n", "row 2: the score 'high'"),
        ("w,Named Scores,Score,Status,[m] a\nx,,1,PASS,o\n", "Keep the columns in the order"),
        ("[m] a,w\n[PASS] (1.00) o,x\n", "Keep the columns in the order"),
        (f"w,[m] a,{GROUP}\n", "holds no results"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        load(write("results.csv", text))


def test_it_needs_a_scale():
    with pytest.raises(InputError, match=r"promptfoo.*--grade 0:1"):
        jaxsel.load(NEWEST)
