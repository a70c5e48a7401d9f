"""Tables as people save them give the clean result, or a message that names the cause."""

import gzip
import json
import re
from zipfile import ZipFile

import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxsel
from jaxsel.formats.tables.files import read_table, write_workbook
from jaxsel.kinds.registry import diagnose
from tests.helpers import simulated, simulated_arrays

HEADER = ["item_id", "ada", "bob", "cyd", "label"]
ROWS = [
    ["007", "None", "NA", "None", "None"],
    ["7", "nan", "nan", "01", ""],
    ["x, y", "1", "01", "", "01"],
    ["4", "NA", "None", "NA", "NA"],
    ["5", "01", "1", "1", "1"],
    ["6", "nan", "nan", "nan", "nan"],
]
FRAME = pd.DataFrame(ROWS, columns=HEADER)
CLEAN = FRAME.to_csv(index=False)


def as_words(collection):
    names = np.array([*collection.class_names, ""])
    cells = np.column_stack(
        [collection.ids, names[collection.predictions], names[collection.labels]]
    )
    return [["item_id", *collection.model_names, "label"], *cells.tolist()]


@pytest.fixture
def load(tmp_path):
    def from_text(text, **hints):
        (tmp_path / "table.csv").write_bytes(text.encode())
        return jaxsel.load(tmp_path / "table.csv", **hints)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        FRAME.to_csv(index=False, sep=";"),
        FRAME.to_csv(index=False, sep="\t"),
        FRAME.to_csv(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        "Predictions of March\n\n" + CLEAN,
        "Predictions of March,,,,\n" + CLEAN,
        CLEAN.replace("item_id", "Item ID").replace("label", "LABEL"),
        f"```csv\n{CLEAN}```\n",
        "Predictions, March\n" + FRAME.to_csv(index=False, sep=";"),
        FRAME.assign(split="test").to_csv(index=False),
    ],
)
def test_every_text_stays_as_typed(load, text):
    assert as_words(load(text)) == [HEADER, *ROWS]


def test_every_form_gives_the_same_collection(tmp_path):
    import duckdb

    book = openpyxl.Workbook()
    for row in [["A title"], [], HEADER, *ROWS]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    FRAME.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    duckdb.from_df(FRAME.astype(object)).write_parquet(str(tmp_path / "a.parquet"))
    long = FRAME.melt(["item_id", "label"], var_name="model", value_name="prediction")
    long.to_csv(tmp_path / "long.csv", index=False)
    (tmp_path / "each").mkdir()
    for step, model in zip((1, -1, -1), HEADER[1:4], strict=True):
        part = FRAME[["item_id", model, "label"]].rename(columns={model: "prediction"})
        part[::step].to_csv(tmp_path / f"each/{model}.csv", index=False)

    files = [*tmp_path.iterdir(), sorted((tmp_path / "each").iterdir())]
    for source in [*files, FRAME, FRAME.set_index("item_id")]:
        assert as_words(jaxsel.load(source)) == [HEADER, *ROWS], source


def test_whole_numbers_are_one_class_however_they_are_written(load):
    collection = load("id,a,b\nx,1,1.0\ny,10,2.0\nz,2,NaN\n")
    assert collection.class_names == ("1", "2", "10")
    assert collection.predictions.tolist() == [[0, 0], [2, 1], [1, -1]]
    assert diagnose(collection).missing == {"b": 1}


def test_an_accent_stored_in_two_ways_is_one_class(load):
    with pytest.warns(UserWarning, match="is taken as"):
        collection = load("id,a,b\nx,caf\u00e9,Cafe\u0301\ny,tea,caf\u00e9\nz,tea,tea\n")
    assert collection.class_names == ("caf\u00e9", "tea")
    assert collection.predictions.tolist() == [[0, 0], [1, 0], [1, 1]]


@pytest.mark.parametrize("odd", ["dog.", "**Dog**", "\uff44\uff4f\uff47"])
def test_a_class_that_looks_like_another_is_kept_and_named(load, odd):
    with pytest.warns(UserWarning, match="different classes"):
        collection = load(f"id,a,b\nw,dog,{odd}\nx,dog,dog\ny,C,C++\nz,C++,C\n")
    assert collection.num_classes == 4
    (note,) = collection.notes
    assert repr(odd) in note and "'dog'" in note and "--class-map" in note


def test_a_stranger_is_left_out_aloud_and_a_class_map_lets_it_in(load):
    text = "id,a,b,c\n1,cat,cat,LABEL_0\n2,dog,cat,LABEL_1\n3,dog,dog,LABEL_1\n"
    with pytest.warns(UserWarning, match="Left out.*'c'"):
        assert load(text).model_names == ("a", "b")
    mended = load(text, class_map={"c": {"LABEL_0": "cat", "LABEL_1": "dog"}})
    assert mended.predictions[:, 2].tolist() == [0, 1, 1]


def test_a_class_map_may_be_typed_in_any_case(load):
    text = "id,a,b,c\n1,cat,cat,dog\n2,dog,cat,cat\n3,dog,dog,cat\n"
    swapped = load(text, class_map={"C": {"Cat": "dog"}, "c": {"dog": "cat"}})
    assert swapped.predictions[:, 2].tolist() == [0, 1, 1]
    with pytest.raises(jaxsel.InputError, match="to two classes"):
        load(text, class_map={"C": {"dog": "dog"}, "c": {"dog": "cat"}})


def test_a_class_map_keeps_apart_the_cases_that_a_model_tells_apart(load):
    with pytest.warns(UserWarning, match="kept apart"):
        letters = load("id,m,n,o\n1,A,A,A\n2,a,a,a\n3,b,b,b\n", class_map={"n": {"A": "b"}})
    assert [letters.class_names[c] for c in letters.predictions[:, 1]] == ["b", "a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,a,b\n1,0.93,1.12\n2,0.4,0.77\n", "'b' has 1.12 in row 2"),
        ("model,x,y\na,cat,dog\nb,cat,cat\nlabel,cat,dog\n", "transposed"),
        ("id,a,b\n1,cat,dog\n1,dog,cat\n", "repeats '1'"),
        ("id,a,b\n1,cat,dog\n,dog,cat\n", "row 3 has no id"),
        ("id,a,b\n1,cat,dog\n2,dog,cat,cat\n", "row 3 has a cell in a column without a name"),
        ("id,a,a\n1,cat,dog\n", "two columns are named 'a'"),
        ("id,a,b,y_true\n1,cat,dog,cat\n2,dog,cat,dog\n", "may hold true labels"),
        ("cat,dog\ndog,cat\ncat,cat\n", "no header"),
        ("id,a,b\n", "no rows"),
        ("id,model,prediction\n", "no rows"),
        ("id;a;b\n1,cat,dog\n2,dog,cat\n", "header and its rows have different separators"),
        ("id,a,b\nx,0,1\ny,1,1\nz,1,1\nTotal,2,3\n", "row 5 ('Total') seems to sum up"),
        ("f,g,h,a,b\n0,1,0,no,no\n1,1,0,no,yes\n0,0,1,yes,no\n", "two groups"),
        ("f,g,a,b\n0,1,no,no\n1,1,no,yes\n0,0,yes,no\n", "two groups"),
        ("", "empty"),
        ("id,model,prediction\n1,a,cat\n2,a,dog\n1,b,cat\n", "b has no row for the ids '2'"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_cause(load, text, message):
    with pytest.raises(jaxsel.InputError, match=f"table.csv: .*{re.escape(message)}"):
        load(text)


@pytest.mark.parametrize("name", ["answer", "Class", "correct", "gt", "TrueLabel", "label_id"])
def test_a_column_named_as_the_truth_needs_a_role(load, name):
    text = f"id,a,b,{name}\n1,cat,dog,cat\n2,dog,cat,dog\n"
    with pytest.raises(jaxsel.InputError, match="--label-column, --ignore or --models"):
        load(text)
    assert load(text, label_column=name).labels.tolist() == [0, 1]


def test_a_category_with_values_of_its_own_is_only_left_out(load):
    with pytest.warns(UserWarning, match="Left out.*'category'"):
        collection = load("id,a,b,category\n1,cat,dog,web\n2,dog,cat,web\n3,dog,cat,app\n")
    assert collection.model_names == ("a", "b")


@pytest.mark.parametrize("odd", ["error", "0.5"])
def test_one_odd_cell_does_not_split_the_whole_numbers(load, odd):
    collection = load(f"id,a,b\nw,1,1.0\nx,0,0.0\ny,1,{odd}\n")
    assert collection.class_names == ("0", "1", odd)
    assert collection.predictions.tolist() == [[1, 1], [0, 0], [1, 2]]


@pytest.mark.parametrize("gap", ["NA", "#N/A", "<NA>", "NULL"])
def test_a_gap_that_no_model_predicts_is_no_label(load, gap):
    with pytest.warns(UserWarning, match="taken as no label"):
        collection = load(f"id,a,b,label\nx,0,1.0,{gap}\ny,1,0.0,1\n")
    assert (collection.class_names, collection.labels.tolist()) == (("0", "1"), [-1, 1])


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.csv", "text\nup; down\nin; out\n", {"text": ["up; down", "in; out"]}),
        ("a.csv", "remark\nup; down\nin\nout\n", {"remark": ["up; down", "in", "out"]}),
        ("a.tsv", "p\tq\na, b, c\t1\nd, e, f\t2\n", {"p": ["a, b, c", "d, e, f"], "q": ["1", "2"]}),
        ("a.tsv", "remark\na, b\nc\n", {"remark": ["a, b", "c"]}),
        ("a.csv", "p;q\n1,5;2,5\n", {"p": ["1,5"], "q": ["2,5"]}),
    ],
)
def test_a_separator_within_the_texts_splits_nothing(write, name, text, columns):
    table = read_table(write(name, text))
    assert {key: column.cells().tolist() for key, column in table.columns.items()} == columns


def test_a_gzipped_table_is_read(tmp_path):
    packed, path = gzip.compress(b"id,a,b\nx,0,1\ny,1,1\n"), tmp_path / "pets.csv.gz"
    path.write_bytes(packed)
    assert (jaxsel.load(path).name, jaxsel.load(path).predictions.tolist()) == (
        "pets",
        [[0, 1], [1, 1]],
    )
    path.write_bytes(packed[:-9])
    with pytest.raises(jaxsel.InputError, match="not a whole gzip file"):
        jaxsel.load(path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xls", "", "old Excel workbook.*Save it as .xlsx"),
        ("a.ods", "", "OpenDocument.*Save it as .xlsx"),
        ("a.jsonl", '{"a": "x\\ud83e", "b": "x"}', "half of a character"),
    ],
)
def test_a_file_that_cannot_be_read_is_named(write, name, text, message):
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.load(write(name, text))


@pytest.mark.parametrize("part", ["xl/workbook.xml", "xl/worksheets/sheet1.xml"])
def test_a_damaged_workbook_is_refused(tmp_path, part):
    write_workbook(tmp_path / "whole.xlsx", [HEADER, *ROWS], ["1"])
    with ZipFile(tmp_path / "whole.xlsx") as whole, ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -400 if name == part else None])
    with pytest.raises(jaxsel.InputError, match=r"not a whole .xlsx workbook"):
        jaxsel.load(tmp_path / "cut.xlsx")


def test_a_folders_name_never_rewrites_a_parquet_column(tmp_path):
    import duckdb

    (tmp_path / "label=cat").mkdir()
    path = tmp_path / "label=cat/a.parquet"
    duckdb.sql("SELECT 'cat' AS a, 'dog' AS b, 'dog' AS label").write_parquet(str(path))
    assert as_words(jaxsel.load(path))[1] == ["0", "cat", "dog", "dog"]


@pytest.mark.parametrize(("items", "highest"), [(60, 500), (3000, 80)])
def test_quantities_do_not_pass_for_classes(items, highest):
    rng = np.random.default_rng(0)
    ages = rng.integers(10, highest, (items, 1)) + rng.integers(-5, 6, (items, 3))
    assert "may be no classification" in diagnose(jaxsel.load(ages)).warnings()[-1]
    assert diagnose(simulated(items=3000, classes=80)).unlike_classes is None


def test_odd_models_are_reported():
    arrays = simulated_arrays(items=400)
    sound = arrays["predictions"]
    odd = [sound[:, 0], np.zeros(400, int), (arrays["labels"] + 1) % 4]
    found = diagnose(jaxsel.load(arrays | {"predictions": np.column_stack([sound, *odd])}))
    assert found.duplicates == [["model_0", "model_6"]]
    assert found.constant == ["model_7"]
    assert found.mismapped == {"model_8": {"0": "3", "1": "0", "2": "1", "3": "2"}}
    assert diagnose(simulated(items=400)).warnings() == []


def test_the_harness_logs_are_joined_on_task_document_and_filter(tmp_path):
    def sample(doc_id, scores, target):
        return {
            "doc_id": doc_id,
            "filter": "none",
            "target": target,
            "arguments": {
                f"gen_args_{i}": {"arg_0": "?", "arg_1": f" {c}"} for i, c in enumerate("AB")
            },
            "filtered_resps": [[str(score), "False"] for score in scores],
        }

    logs = {
        # As text, -10.5 would sort below -2.0 the wrong way round.
        "big": [sample(0, [-10.5, -2.0], "B"), sample(1, [-1.0, -3.0], "0")],
        "small": [sample(1, [-9.0, -8.0], "0"), sample(0, [-4.0, -30.0], "B")],
    }
    for model, samples in logs.items():
        (tmp_path / model).mkdir()
        file = tmp_path / model / "samples_arc_easy_2026-01-02T03-04-05.678.jsonl"
        file.write_text("\n".join(map(json.dumps, samples)))
    assert as_words(jaxsel.load(tmp_path)) == [
        ["item_id", "big", "small", "label"],
        ["arc_easy/0/none", "1", "0", "1"],
        ["arc_easy/1/none", "0", "1", "0"],
    ]
