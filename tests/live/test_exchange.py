"""Batches out to a spreadsheet or Label Studio, and answers back."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest

import jaxsel
from jaxsel.strategies import registry
from tests.helpers import command, rows, write_rows

IDS = ["007", "7", "1E5", "=1+1", "@x", "-a"]
TEXT = '=HYPERLINK("x") <script>[bold]'


@pytest.fixture
def odd(start, tmp_path):
    texts = write_rows(tmp_path / "texts.csv", [{"id": i, "text": TEXT, "label": "?"} for i in IDS])
    predictions = [["cat", "NA"], ["01", "cat"], ["NA", "01"]] * 2
    return start({"predictions": predictions, "item_ids": IDS}, items=texts)


def test_a_csv_batch_survives_a_spreadsheet(odd, tmp_path):
    assert "would rewrite '01'" in command("ask", odd.path, "--out", tmp_path / "b.csv")
    batch = rows(tmp_path / "b.csv")
    assert list(batch[0]) == ["ticket", "item_id", "text", "item_label", "label", "skip"]
    assert not any(cell.startswith(tuple("=+-@")) for row in batch for cell in row.values())

    rewritten, labels = {"007": "7", "1E5": "100000"}, {"007": "NA", "'=1+1": "cat", "1E5": "cat"}
    for row in batch:
        row["label"], row["skip"] = labels.get(row["item_id"], ""), "x" * (row["item_id"] == "7")
        row["item_id"] = rewritten.get(row["item_id"], row["item_id"])
    command("tell", odd.path, write_rows(tmp_path / "b.csv", batch[::-1], delimiter=";"))
    assert odd.labels() == {"007": "NA", "1E5": "cat", "=1+1": "cat"}
    assert (odd.status().skipped, odd.status().pending) == (1, 2)

    command("ask", odd.path, "--pending", "--out", tmp_path / "rest.csv")
    assert {row["item_id"] for row in rows(tmp_path / "rest.csv")} == {"'@x", "'-a"}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
def test_exported_labels_start_another_selection(odd, start, tmp_path, suffix):
    odd.tell(dict.fromkeys(IDS, "01"))
    command("export", odd.path, "--out", tmp_path / f"labels{suffix}")
    arrays = {"predictions": [["01", "1"]] * 6, "item_ids": IDS}
    assert start(arrays, labels=tmp_path / f"labels{suffix}").labels() == odd.labels()


def test_a_workbook_has_text_cells_and_a_drop_down(odd, tmp_path):
    command("ask", odd.path, "--out", tmp_path / "b.xlsx")
    book = openpyxl.load_workbook(tmp_path / "b.xlsx")
    sheet = book.active
    assert {cell.value for cell in sheet["B"][1:]} == set(IDS)
    assert {(cell.value, cell.data_type) for cell in sheet["C"][1:]} == {(TEXT, "s")}
    assert [str(menu.sqref) for menu in sheet.data_validations.dataValidation] == ["E2:E7"]
    assert {cell.value for cell in book["classes"]["A"]} == {"01", "NA", "cat"}
    for cell in sheet["E"][1:]:
        cell.value = "01"
    book.save(tmp_path / "b.xlsx")
    command("tell", odd.path, tmp_path / "b.xlsx")
    assert odd.labels() == dict.fromkeys(IDS, "01")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"ticket": "q-none"}, "row 4: the ticket 'q-none' is not from this selection"),
        ({"label": "cta"}, "row 4: no model predicts 'cta'"),
        ({"skip": "x"}, "row 4: it has both a label and a skip"),
    ],
)
def test_one_mistake_refuses_the_whole_file(odd, tmp_path, mistake, message):
    batch = [{"ticket": question.ticket, "label": "cat", "skip": ""} for question in odd.ask(6)]
    batch[2] |= mistake
    assert message in command("tell", odd.path, write_rows(tmp_path / "b.csv", batch), status=2)
    assert odd.labels() == {}


# What each annotator ticked. None is a cancelled annotation.
TICKED = {
    "007": [["NA"]],
    "7": [["01"], ["cat"]],
    "1E5": [None],
    "=1+1": [["cat"], ["cat"], []],
    "@x": [],
    "-a": [["cat", "NA"]],
}
WHEN = "2020-01-02T03:04:05Z"


def full_export(path, tasks):
    def annotation(choices):
        result = {"from_name": "label", "type": "choices", "value": {"choices": choices}}
        found = {"result": [result] * bool(choices), "was_cancelled": choices is None}
        return found | {"updated_at": WHEN}

    exported = [
        task | {"id": number, "annotations": [*map(annotation, TICKED[task["data"]["item_id"]])]}
        for number, task in enumerate(tasks)
    ]
    path.with_suffix(".json").write_text(json.dumps(exported))
    return path.with_suffix(".json")


def flat_rows(tasks, several):
    for number, task in enumerate(tasks):
        for choices in TICKED[task["data"]["item_id"]] or [[]]:
            if choices is not None:
                label = several({"choices": choices}) if len(choices) > 1 else "".join(choices)
                own = {"id": number, "annotation_id": number, "updated_at": WHEN}
                yield task["data"] | own | {"label": label}


def min_export(path, tasks):
    path.with_suffix(".json").write_text(json.dumps([*flat_rows(tasks, dict)]))
    return path.with_suffix(".json")


def csv_export(path, tasks):
    return write_rows(path.with_suffix(".csv"), [*flat_rows(tasks, json.dumps)])


@pytest.mark.parametrize("export", [full_export, min_export, csv_export])
def test_label_studios_exports(odd, tmp_path, export):
    command("ask", odd.path, "--out", tmp_path / "tasks.json")
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    config = ElementTree.parse(tmp_path / "tasks.xml")
    assert {choice.get("value") for choice in config.iter("Choice")} == {"01", "NA", "cat"}
    assert {text.get("value")[1:] for text in config.iter("Text")} < set(tasks[0]["data"])
    assert not {"id", "label"} & set(tasks[0]["data"])

    file = export(tmp_path / "export", tasks)
    odd.tell(file)
    assert odd.labels() == {"007": "NA", "=1+1": "cat"}
    status = odd.status()
    assert (sorted(status.disputed), status.skipped) == (["-a", "7"], export is full_export)

    odd.tell({"007": "cat", "7": "01"}, replace=True)
    corrected = odd.status()
    odd.tell(export(tmp_path / "later", tasks))
    assert odd.status() == corrected
    odd.tell(file, replace=True)
    assert odd.labels() == {"007": "cat", "7": "01", "=1+1": "cat"}


def test_labels_under_another_name_and_a_contradiction(odd, tmp_path):
    given = [{"item_id": "007", "pet": "cat"}, {"item_id": "7", "pet": "#N/A"}]
    first = write_rows(tmp_path / "first.csv", given)
    command("tell", odd.path, first, "--label-column", "pet")
    second = write_rows(tmp_path / "second.csv", [{"item_id": "007", "label": "NA"}])
    printed = " ".join(command("tell", odd.path, second).split())
    assert "contradicts 1 earlier label" in printed and "'cat' for '007'" in printed
    assert odd.labels() == {"007": "cat"}


def test_start_finds_the_named_column_in_either_file(tmp_path):
    codes = [{"no": "x", "a": "1.1", "b": "1.2"}, {"no": "y", "a": "1.2", "b": "1.1"}]
    (tmp_path / "classes.txt").write_text("1.1\n1.2\n1.10\n")
    labels = write_rows(tmp_path / "labels.csv", [{"no": "x", "code": "1.10"}])
    options = ["--id", "no", "--classes", tmp_path / "classes.txt", "--labels", labels]
    options += ["--label-column", "code", "--into", tmp_path / "a.jaxsel"]

    clashing = write_rows(tmp_path / "p.csv", [row | {"code": "1.1"} for row in codes])
    assert "differ on the items 'x'" in command("start", clashing, *options, status=2)
    command("start", write_rows(tmp_path / "p.csv", codes), *options)
    assert jaxsel.Selection(tmp_path / "a.jaxsel").labels() == {"x": "1.10"}


@pytest.fixture
def without_ids(tmp_path):
    pairs = [("cat", "NA"), ("NA", "cat"), ("cat", "dog"), ("dog", "cat")] * 8
    table = [{"text": f"pet {row}", "a": a, "b": b} for row, (a, b) in enumerate(pairs)]
    return write_rows(tmp_path / "pets.csv", table)


def test_start_and_tell_say_how_the_labels_were_read(without_ids, tmp_path):
    given = [{"id": row, "label": cells["a"]} for row, cells in enumerate(rows(without_ids))]
    labels, path = write_rows(tmp_path / "labels.csv", given), tmp_path / "a.jaxsel"
    started = " ".join(command("start", without_ids, "--labels", labels, "--into", path).split())
    assert "'a' matches every known label" in started
    for printed in (started, " ".join(command("tell", path, labels).split())):
        assert "row numbers, from 0" in printed and "'NA' is taken as a class" in printed


def test_a_label_with_another_items_text_is_refused(without_ids, start, tmp_path):
    selection, file = start(without_ids), tmp_path / "labels.jsonl"
    file.write_text(json.dumps({"id": 1, "text": "pet 0", "label": ["cat"]}))
    with pytest.raises(jaxsel.InputError, match="the text of the item '0'"):
        selection.tell(file)
    file.write_text(json.dumps({"id": 1, "text": "pet 1, tidied", "label": ["cat"]}))
    selection.tell(file)
    assert selection.labels() == {"1": "cat"}


def test_answers_that_fit_nothing_name_the_cause(odd, tmp_path):
    with pytest.raises(jaxsel.InputError, match="different names") as refusal:
        odd.tell({"007": 5, "7": 6})
    assert "--new-classes" not in str(refusal.value)
    result = [{"from_name": "label", "value": {"choices": ["cat"]}}]
    (tmp_path / "e.json").write_text(
        json.dumps([{"data": {}, "annotations": [{"result": result}]}])
    )
    with pytest.raises(jaxsel.InputError, match="no item_id or ticket"):
        odd.tell(tmp_path / "e.json")
    with pytest.raises(jaxsel.InputError, match="a data frame or a dict"):
        odd.tell([("7", "cat")])
    assert odd.tell({"7": pd.NA}).skipped == ["7"]


def test_start_takes_pandas_objects_and_refuses_others(start, tmp_path):
    votes = [[0, 1], [1, 0]]
    for wrong in ({"labels": [0, 1]}, {"labels": np.zeros(2)}, {"items": 5}, {"seed": 2**63}):
        with pytest.raises(jaxsel.InputError, match=f"{next(iter(wrong))} must be"):
            start(votes, **wrong)
    assert not list(tmp_path.iterdir())
    texts = pd.DataFrame({"text": ["up", "down"]})
    selection = start(votes, labels=pd.Series({0: 1}), items=texts, seed=2**63 - 1)
    assert (selection.labels(), selection.ask()[0].details) == ({"0": "1"}, {"text": "down"})


def test_the_help_names_every_strategy_that_a_selection_takes():
    named = set(re.findall(r"\w+", command("start", "--help")))
    usable = {name for name in registry.STRATEGIES if not registry.build(name).needs}
    assert usable - {"successive_rejects"} <= named
