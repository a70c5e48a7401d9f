"""Files of answers, and the classes that their labels mean."""

import json
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest

from jaxsel import InputError
from jaxsel.formats.exchange.answers import entries_in, read_answers
from jaxsel.formats.exchange.batches import Question, write_batch
from jaxsel.kinds.classes.reader import ClassReader

RESULT = {"from_name": "pet", "value": {"choices": ["cat"]}}
OWN_PROJECT = {
    "a.csv": "annotation_id,id,item_id,pet\n5,90,k1,cat\n",
    "b.csv": "annotation_id,item_id,label,pet\n5,k1,dog,cat\n,k2,cat,\n",
    "min.json": json.dumps([{"annotation_id": 5, "id": 90, "item_id": "k1", "pet": "cat"}]),
    "full.json": json.dumps([{"data": {"item_id": "k1"}, "annotations": [{"result": [RESULT]}]}]),
}


@pytest.mark.parametrize("name", OWN_PROJECT)
def test_answers_under_another_name_need_the_option(write, name):
    path = write(name, OWN_PROJECT[name])
    with pytest.raises(InputError, match="--label-column"):
        read_answers(path)
    assert [(a.item_id, a.labels) for a in read_answers(path, ["pet"]) if a.labels] == [
        ("k1", ("cat",))
    ]


def test_a_data_frame_of_answers():
    frame = pd.DataFrame({"item_id": [7, 8], "pet": ["cat", None], "annotator": ["ann", "bo"]})
    entries, _ = entries_in(frame, ["pet"])
    assert [(e.item_id, e.labels, e.by) for e in entries] == [
        ("7", ("cat",), "ann"),
        ("8", (), "bo"),
    ]
    with pytest.raises(InputError, match=r"the data frame.*--label-column"):
        entries_in(frame, [])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "ticket,label,skip\nq-1,,\n"),
        ("a.csv", "item_id,label\n"),
        ("a.json", "[]"),
        ("a.json", '[{"data": {"item_id": "k1"}}]'),
    ],
)
def test_a_file_without_answers_is_refused(write, name, text):
    with pytest.raises(InputError, match="holds no answer"):
        read_answers(write(name, text))


@pytest.mark.parametrize(
    ("predicted", "declared", "meanings"),
    [
        (["1.1", "1.2"], ["1.1", "1.10"], {"1.10": "1.10", "1.1": "1.1"}),
        (["1.1", "1.2"], ["1.10"], {"1.10": "1.10"}),
        (["1", "2"], ["01"], {"01": "01", "1": "1"}),
        (["1", "2"], ["01", "02", "03"], {"01": "1", "3": "03"}),
        (["cat"], ["Cat", "dog"], {"Cat": "cat", " DOG": "dog"}),
    ],
)
def test_a_declared_class_stays_as_typed(predicted, declared, meanings):
    classes = ClassReader(predicted, may_grow=False)
    classes.declare(declared)
    assert {typed: classes.meant_by(typed) for typed in meanings} == meanings


@pytest.mark.parametrize(
    ("typed", "message"),
    [("postive", "nearest class is 'positive'"), ("0", "classes are 'negative', 'positive', '10'")],
)
def test_only_a_likely_typo_gets_a_suggestion(typed, message):
    with pytest.raises(InputError, match=message):
        ClassReader(["negative", "positive", "10"], may_grow=False).meant_by(typed)


def test_characters_that_xml_forbids_leave_a_batch_readable(tmp_path):
    questions, odd = [Question("q-1", "k1", {"text": "a\ufffeb\uffff\x07"})], "c\x01at"
    write_batch(tmp_path / "b.xlsx", questions, [odd])
    assert openpyxl.load_workbook(tmp_path / "b.xlsx").active["C2"].value == "a b  "
    write_batch(tmp_path / "b.json", questions, [odd])
    (choice,) = ElementTree.parse(tmp_path / "b.xml").iter("Choice")
    assert ClassReader([odd], may_grow=False).meant_by(choice.get("value")) == odd
