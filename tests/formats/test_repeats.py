"""Several rows for one model on one item."""

import numpy as np
import pytest

import jaxsel
from jaxsel.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAN = np.nan
TWICE = """item_id,prompt,model,output,score
q1,Greet,a,Hi,1
q1,Greet,b,Hello,2
q2,Part,a,Bye,3
q2,Part,b,So long,4
q1,Greet,a,Hey,5
q1,Greet,b,Hello,3
q2,Part,a,Ciao,
q2,Part,b,Adieu,1
"""


def load(source):
    return jaxsel.load(source, grade=(1, 5))


def test_each_repeat_is_a_row(write):
    with pytest.warns(UserWarning, match="'a' has 2 rows for the item 'q1'.*repeats"):
        found = load(write("twice.csv", TWICE))
    assert found.ids.tolist() == ["q1/1", "q1/2", "q2/1", "q2/2"]
    assert list(map(found.reading.item_of, found.ids)) == ["q1", "q1", "q2", "q2"]
    assert found.outputs[:, 0].tolist() == ["Hi", "Hey", "Bye", "Ciao"]
    np.testing.assert_array_equal(found.scores, [[1, 2], [5, 3], [3, 4], [NAN, 1]])
    assert found.details["prompt"].tolist() == ["Greet", "Greet", "Part", "Part"]


def test_a_missing_repeat_shows_an_output_again_and_has_no_grade(write):
    with pytest.warns(UserWarning, match="For 1 of the 4 pairs.*fewer rows"):
        found = load(write("uneven.csv", TWICE.replace("q2,Part,b,Adieu,1\n", "")))
    assert found.outputs[2:, 1].tolist() == ["So long", "So long"]
    np.testing.assert_array_equal(found.scores[2:, 1], [4, NAN])


def test_rows_that_agree_are_no_repeats(write):
    found = load(write("same.csv", "id,model,score\nq1,a,2\nq1,b,3\nq1,a,2\nq1,b,\n"))
    assert (found.ids.tolist(), found.scores.tolist()) == (["q1"], [[2, 3]])
    assert not found.reading.has_repeats


def test_the_numbers_of_the_repeats_pair_outputs_with_their_grades(write):
    outputs = write("o.csv", "id,model,repeat,output\nq,a,1,x\nq,a,0,w\nq,b,0,y\nq,b,1,z\n")
    found = load([outputs, write("g.csv", "id,model,Repeat,grade\nq,b,1,5\nq,a,0,2\n")])
    assert found.outputs.tolist() == [["w", "y"], ["x", "z"]]
    np.testing.assert_array_equal(found.scores, [[2, NAN], [NAN, 5]])
    assert not found.details


@pytest.mark.parametrize("header", ["id,a,b", "id,repeat,a,b"])
def test_a_wide_table_has_repeats_too(write, header):
    rows = ["q,1,4,5", "q,2,3,2"] if "repeat" in header else ["q,4,5", "q,3,2"]
    found = load(write("wide.csv", "\n".join([header, *rows])))
    assert (found.model_names, found.ids.tolist()) == (("a", "b"), ["q/1", "q/2"])
    assert found.scores.tolist() == [[4, 5], [3, 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,model,repeat,score\nq,a,1,2\nq,a,1,3\n", "'a' has two scores for the item 'q'"),
        ("id,model,repeat,score\nq,a,1,2\nq,a,,3\n", "row 3 has no repeat"),
        ("id,model,score\n" + "q,a,1\nq,a,2\n" * 51, "102 rows for the item 'q'.*--id"),
        (TWICE + "q3,Sing,a,La,3\n", "'b' has no output for the items 'q3/1'"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        load(write("repeats.csv", text))
