"""A judge model's scores beside the outputs and their grades."""

import numpy as np
import pytest

import jaxsel
from jaxsel.errors import InputError
from jaxsel.formats.hints import Hints
from jaxsel.formats.sources import read

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAN = np.nan
LONG = "id,model,output,grade,auto\nq1,a,w,4,3.5\nq1,b,x,,2\nq2,a,y,,\nq2,b,z,1,5\n"
WIDE = "id,a,a_grade,a_auto,b,b_grade,b_auto\nq1,w,4,3.5,x,,2\nq2,y,,,z,1,5\n"


def load(source, **hints):
    return jaxsel.load(source, grade=(1, 5), **hints)


@pytest.mark.parametrize("text", [LONG, WIDE])
@pytest.mark.parametrize(
    ("heading", "typed"),
    [("auto", "auto"), ("Auto Mark", "auto_mark"), ("judge", None), ("Judge Score", None)],
)
def test_a_judges_scores_are_no_grades_and_are_not_shown(write, text, heading, typed):
    found = load(write("judged.csv", text.replace("auto", heading)), judge_column=typed)
    assert found.model_names == ("a", "b")
    np.testing.assert_array_equal(found.judge, [[3.5, 2], [NAN, 5]])
    np.testing.assert_array_equal(found.scores, [[4, NAN], [NAN, 1]])
    assert not found.details
    assert any("read as a judge's scores" in note for note in found.notes) == (typed is None)


def test_a_column_named_score_may_be_the_judges(write):
    found = load(write("j.csv", "id,model,output,score\nq,a,x,2\nq,b,y,3\n"), judge_column="score")
    assert found.judge.tolist() == [[2, 3]]
    assert np.isnan(found.scores).all()


def test_the_judges_scores_in_a_file_of_their_own_follow_the_repeats(write):
    outputs = write("o.csv", "id,model,output\nq,a,w\nq,a,x\nq,b,y\nq,b,z\n")
    judged = write("j.csv", "id,model,judge\nq,b,1\nq,a,2\nq,b,3\nq,a,4\n")
    assert load([outputs, judged]).judge.tolist() == [[2, 1], [4, 3]]
    assert load([outputs, judged], models=["b"]).judge.tolist() == [[1], [3]]


def test_a_judges_name_is_no_score(write):
    text = "id,model,score,judge,judge_score\nq,a,1,big,2\nq,b,3,big,4\n"
    assert load(write("both.csv", text)).judge.tolist() == [[2, 4]]
    assert load(write("name.csv", text), ignore=["judge_score"]).judge is None


@pytest.mark.parametrize("names", [("small_judge", "large_judge"), ("judge", "other")])
def test_the_models_may_be_judges(write, names):
    found = load(write("wide.csv", f"id,{','.join(names)}\nq,2,3\n"))
    assert (found.model_names, found.scores.tolist(), found.judge) == (names, [[2, 3]], None)


def test_arrays():
    found = load({"outputs": [["x", "y"]], "judge": [[2, NAN]]})
    np.testing.assert_array_equal(found.judge, [[2, NAN]])


@pytest.mark.parametrize(
    ("text", "hints", "message"),
    [
        (LONG, {"judge_column": "atuo"}, "'atuo'"),
        (LONG, {"judge_column": "auto", "label_column": "Auto"}, "cannot hold both"),
        (LONG.replace("3.5", "7"), {"judge_column": "auto"}, "judge's score 7 on the item 'q1'"),
        (LONG.replace("3.5", "good"), {"judge_column": "auto"}, "row 2 has 'good'"),
        ("id,model,judge,llm_judge\nq,a,1,2\n", {}, "Name one with --judge-column"),
    ],
)
def test_refusals(write, text, hints, message):
    with pytest.raises(InputError, match=message):
        load(write("judged.csv", text), **hints)


def test_a_judge_needs_a_scale(write):
    with pytest.raises(InputError, match=r"--judge-column.*--grade 1:5"):
        read(write("judged.csv", LONG), hints=Hints(judge_column="auto"))
    with pytest.raises(InputError, match=r"--judge-column.*--grade 1:5"):
        jaxsel.load([[0, 1]], judge_column="auto")
