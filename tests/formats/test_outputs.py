"""Tables of outputs that each get a grade."""

import csv
import json

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxsel
from jaxsel.errors import InputError
from tests.helpers import command

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAN = np.nan
OUTPUTS = [
    ["007", "7"],
    ["NA", "None"],
    ["", " "],
    ["Cat", "cat"],
    [" a\n", 'b, "c"\n\nd'],
    ["x"] * 2,
]
SCORES = [[5, 1], [2.5, NAN], [NAN, NAN], [3, 4], [1, 2], [4, NAN]]
HEADER = ["item_id", "prompt", "model", "output", "score"]
LONG = """item_id,prompt,model,output,score,cost
q1,Say hi,a,Hi there,4,0.1
q1,Say hi,b,Hello you,5,0.3
q2,Say bye,b,Bye now,,0.5
q2,Say bye,a,Bye now,2,
q3,Count,a,1 2 3,,0.1
q3,Count,b,1 2 4,,0.1
"""


def load(source, **hints):
    return jaxsel.load(source, **{"grade": (1, 5)} | hints)


def saved(folder, form):
    rows = [
        [f"q{item}", f"Task {item}", model, output, None if np.isnan(score) else score]
        for item in range(len(OUTPUTS))
        for model, output, score in zip("ab", OUTPUTS[item], SCORES[item], strict=True)
    ]
    path = folder / f"outputs.{form}"
    if form in ("csv", "tsv"):
        with path.open("w", newline="") as file:
            csv.writer(file, delimiter="," if form == "csv" else "\t").writerows([HEADER, *rows])
    elif form == "jsonl":
        path.write_text("\n".join(json.dumps(dict(zip(HEADER, row, strict=True))) for row in rows))
    elif form == "parquet":
        duckdb.read_json(str(saved(folder, "jsonl"))).write_parquet(str(path))
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for row in [HEADER, *rows]:
            book.active.append(row)
        book.save(path)
    else:
        return pd.DataFrame(rows, columns=HEADER)
    return path


@pytest.mark.parametrize("form", ["csv", "tsv", "jsonl", "parquet", "xlsx", "frame"])
def test_outputs_are_kept_exactly(tmp_path, form):
    with pytest.warns(UserWarning, match="1 of the outputs are empty.*'a' on 'q2'"):
        found = load(saved(tmp_path, form))
    assert found.outputs.tolist() == OUTPUTS
    np.testing.assert_array_equal(found.scores, [*SCORES[:-1], [4, 4]])
    assert found.predictions.tolist() == [[0, 1]] * 5 + [[0, 0]]
    assert list(found.details) == ["prompt"]
    assert found.details["prompt"][2] == "Task 2"


@pytest.mark.parametrize(
    "text",
    [
        "Results, March\n\n" + LONG.replace("\nq2", "\n,,,,,\nq2"),
        LONG.replace(",", ";").replace("0.", "0,"),
        LONG.replace(",", ", ").replace("Hi there", '"Hi there"'),
        LONG.replace("item_id,prompt,model,output,score", "Item,prompt,Model Name,RESPONSE,Rating"),
        LONG.replace("now,,", "now,N/A,"),
        LONG + "q1,,a,Hi there,,\n",
    ],
)
def test_a_table_as_people_save_it(write, text):
    found, clean = load(write("saved.csv", text)), load(write("clean.csv", LONG))
    assert found.sha256 == clean.sha256
    assert found.outputs.tolist() == clean.outputs.tolist()
    assert found.costs.tolist() == [[0.1, 0.3], [0.1, 0.5], [0.1, 0.1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LONG.replace("you,5", "you,6"), "'b' has the score 6 on the item 'q1'.*from 1 to 5"),
        (LONG.replace("you,5", "you,4/5"), "row 3 has '4/5' as its score"),
        (LONG + "q4,Sing,a,La,3,\n", "'b' has no output for the items 'q4'"),
        (LONG.replace("Count,b", "Count,B"), "'b' and 'B' differ only in letter case"),
        (LONG.replace("Count,b", "Sing,b"), "'q3' has two texts as its 'prompt'"),
        (LONG + ",,,,3.7,\n", "row 8 has no item_id"),
        (LONG.replace("prompt", "response"), "'response', 'output' could each hold the outputs"),
        (LONG.replace("model", "engine"), "needs a column named model"),
        (LONG.replace("item_id", "case"), "needs a column item_id"),
        ("id,model,essay\n1,a,x\n1,b,y\n", "no outputs and no scores"),
        ("id,a,b\nq1,1,2\nq2,3,4\nMean,2,3\n", "row 4 seems to sum up"),
        ("id,topic,a,b\nq1,art,1,2\n", "'a', 'b' may be scores, and 'topic' outputs"),
    ],
)
def test_refusals(write, text, message):
    with pytest.raises(InputError, match=message):
        load(write("outputs.csv", text))


def test_a_column_that_differs_within_an_item_is_not_shown(write):
    path = write("outputs.csv", LONG.replace("score", "quality"))
    with pytest.warns(UserWarning, match="Left out.*'quality'"):
        found = load(path)
    assert list(found.details) == ["prompt"]
    assert np.isnan(found.scores).all()
    assert load(path, label_column="quality").scores[0].tolist() == [4, 5]


def test_an_incomplete_model_can_be_left_out(write):
    path = write("outputs.csv", LONG + "q4,Sing,c,La,3,\n")
    for hints in ({"ignore": ["c"]}, {"models": ["a", "b"]}):
        assert load(path, **hints).outputs.shape == (3, 2)


def test_scores_alone_need_no_row_where_unknown(write):
    path = write("s.csv", "id,model,answer,score\n1,a,x,TRUE\n1,b,x,false\n2,b,y,1\n")
    with pytest.warns(UserWarning, match="'a' has rows for only 1 of the 2 items"):
        found = load(path, grade="0:1")
    np.testing.assert_array_equal(found.scores, [[1, 0], [NAN, 1]])
    assert found.outputs is None


def test_wide_tables(write):
    found = load(write("w.csv", "id,prompt,gold,a,b,a_score\nq1,Who?,Bond,007,Bond,4\n"))
    assert found.outputs.tolist() == [["007", "Bond"]]
    np.testing.assert_array_equal(found.scores, [[4, NAN]])
    assert list(found.details) == ["prompt", "gold"]
    with pytest.warns(UserWarning, match="'a', 'b' is taken as the scores"):
        assert load(write("w.csv", "a,b\n1,2\n5,4\n")).scores.tolist() == [[1, 2], [5, 4]]


def test_a_file_for_each_model_and_one_of_scores(write, tmp_path):
    write("runs/a.csv", "id,prompt,essay\nq1,First,x\nq2,Second,y\n")
    write("runs/b.jsonl", '{"id": "q2", "answer": "w"}\n{"id": "q1", "answer": "z"}\n')
    write("runs/grades.csv", "id,model,grade\nq2,b,3\n")
    found = load(tmp_path / "runs")
    assert found.model_names == ("a", "b")
    assert found.outputs.tolist() == [["x", "z"], ["y", "w"]]
    np.testing.assert_array_equal(found.scores, [[NAN, NAN], [NAN, 3]])
    assert found.details["prompt"].tolist() == ["First", "Second"]


@pytest.mark.parametrize(
    "text",
    [
        LONG,
        "id,a,b\n1,It is so,Not at all\n2,One more,Two more\n",
        "id,model,output\n1,a,It is so\n1,b,It is not\n",
        "id,model,score\n1,a,4\n1,b,5\n2,a,5\n2,b,4\n",
        "id,model,output,score\n1,a,x,1\n1,b,y,0\n2,a,y,0\n2,b,x,1\n",
    ],
)
def test_without_a_scale_the_user_is_told_of_it(write, text):
    try:
        told = " ".join(jaxsel.load(write("outputs.csv", text)).notes)
    except InputError as error:
        told = str(error)
    assert "--grade" in told


def test_classes_named_output_load_without_advice(write):
    found = jaxsel.load(write("p.csv", "id,model,output\n1,a,x\n1,b,y\n2,a,y\n2,b,x\n"))
    assert (found.class_names, found.notes) == (("x", "y"), ())


def test_models_are_picked_from_graded_arrays(tmp_path):
    path = tmp_path / "graded.npz"
    np.savez(path, scores=[[0, 1, 1]], outputs=[[4, 7, 7]], scale=[0, 1], model_names=list("abc"))
    found = jaxsel.load(path, ignore=["a"])
    assert (found.predictions.tolist(), found.scores.tolist()) == ([[0, 0]], [[1, 1]])
    with pytest.raises(InputError, match="do not apply"):
        jaxsel.load(path, metric="mae")
    with pytest.raises(InputError, match="these are predictions"):
        load({"predictions": [[0, 1]]})


def test_inspect(write):
    path = write("outputs.csv", LONG)
    printed = " ".join(command("inspect", path, "--grade", "1:5").split())
    assert "Of 6 outputs, 5 are distinct within their item, and 4 have a known score" in printed
    assert "b: 3.5, on 2 of the items a: 3, on 2" in printed
    assert "from 0.1 (a) to 0.3 (b)" in printed
    assert "class" not in printed
    path = write("outputs.csv", "id,model,output,score\n1,a,x,\n1,b,y,2\n")
    facts = json.loads(command("inspect", path, "--grade", "1:5", "--json"))
    assert (facts["scale"], facts["mean_scores"]) == ([1, 5], {"b": 2})
