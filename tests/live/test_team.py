import itertools
import json
import threading
from types import SimpleNamespace

import numpy as np
import pytest

import jaxsel
from jaxsel.kinds.shared.typed_numbers import median
from jaxsel.live.answers import queue
from tests.helpers import WORDS, command, rows, simulated_arrays, write_rows

ARRAYS = simulated_arrays(items=60, models=4) | {"class_names": WORDS}
TRUTH = {str(item): WORDS[label] for item, label in enumerate(ARRAYS.pop("labels"))}


@pytest.fixture
def pick(tmp_path):
    return jaxsel.Selection.start(ARRAYS, tmp_path / "pick.jaxsel", tolerance=0)


def test_the_majority_stands_in_whatever_order_people_answer(pick):
    said = {"Ann": "cat", "Bo": "dog", "Cy": "dog", "Di": None}
    for item, order in enumerate(itertools.permutations(said)):
        for name in order:
            pick.tell({item: said[name]}, by=name)
    assert pick.labels() == dict.fromkeys(map(str, range(24)), "dog")
    people = {p.name: (p.answers, p.compared, p.agreement) for p in pick.status().people}
    assert people == {
        "Ann": (24, 24, 0),
        "Bo": (24, 0, None),
        "Cy": (24, 0, None),
        "Di": (0, 0, None),
    }


def test_a_person_has_one_vote_and_the_owner_the_last_word(pick):
    assert pick.tell({0: "cat"}, by="Ann").stored == ["0"]
    assert pick.tell({0: "cat"}, by=" ann").known == ["0"]
    assert pick.tell({0: "dog"}, by="ANN").conflicting == ["0"]
    assert pick.tell({0: "dog"}, by="Bo").disputed == ["0"]
    assert pick.tell({0: "dog"}, by="Ann", replace=True).stored == ["0"]
    assert pick.tell({0: "eel"}).conflicting == ["0"]
    assert pick.tell({0: "eel"}, replace=True).replaced == ["0"]
    pick.tell({1: "eel"})
    for name in ("Cy", "Di"):
        assert pick.tell({0: "dog", 1: "dog"}, by=name, replace=True).conflicting == ["0", "1"]
    assert pick.labels() == {"0": "eel", "1": "eel"}
    pick.tell({2: "cat"}, by="Ann")
    pick.tell({2: "dog"}, by="Bo")
    pick.undo("2", by="bo")
    assert pick.labels()["2"] == "cat"


def test_an_odd_row_erases_no_votes_and_a_file_told_again_with_a_name_counts_once(pick, tmp_path):
    said = [("Ann", "cat"), ("Bo", "cat"), ("Di", "dog"), ("Di", "cat")]
    table = [{"item_id": 1, "label": label, "annotator": name} for name, label in said]
    assert pick.tell(write_rows(tmp_path / "all.csv", table)).stored == ["1"]
    pick.tell({1: "dog"}, by="Di")
    assert pick.labels() == {"1": "cat"}

    own = write_rows(tmp_path / "own.csv", [{"item_id": 2, "label": "cat"}])
    pick.tell(own)
    pick.tell(own, by="Ann")
    assert pick.tell({2: "dog"}, by="Bo").disputed == ["2"]
    pick.ask(1, review=True)
    pick.tell({2: None}, by="Cy")
    (review,) = pick.ask(1, review=True)
    second = write_rows(tmp_path / "second.csv", [{"ticket": review.ticket, "label": "eel"}])
    pick.tell(second)
    assert pick.tell(second, by="Ed").disputed == ["2"]
    pick.undo("2", by="Ann")
    assert pick.tell(own, by="Ann").outdated == ["2"]


def test_label_studios_annotators_vote_across_files(pick, tmp_path):
    def export(said):
        annotations = [
            {"completed_by": who, "result": [{"from_name": "label", "value": {"choices": [label]}}]}
            for who, label in said.items()
        ]
        path = tmp_path / "export.json"
        path.write_text(json.dumps([{"data": {"item_id": "7"}, "annotations": annotations}]))
        return path

    assert pick.tell(export({1: "cat", 2: "dog"})).disputed == ["7"]
    table = write_rows(tmp_path / "a.csv", [{"item_id": 7, "label": "dog", "annotator": 3}])
    assert pick.tell(table).stored == ["7"]
    assert pick.tell(export({1: "cat", 2: "dog"})).known == ["7"]
    assert pick.labels() == {"7": "dog"}
    with pytest.raises(jaxsel.InputError, match="names its own annotators"):
        pick.tell(export({1: "cat", 2: "dog"}), by="Ann")


@pytest.mark.parametrize(
    ("scale", "said", "standing"),
    [
        (None, [2, 2.5], None),
        (None, [2, 2.5, 3.5], "2.5"),
        ((1, 5), [3, 4], "3.5"),
        ((1, 5), [1, 5], None),
    ],
)
def test_numbers_and_grades_take_the_median(scale, said, standing):
    assert median(list(map(str, said)), SimpleNamespace(scale=scale)) == standing


def test_a_review_finds_the_labels_that_carry_a_wrong_verdict(pick, tmp_path):
    predictions = ARRAYS["predictions"]
    hits = (np.array(WORDS)[predictions] == np.array(list(TRUTH.values()))[:, None]).sum(axis=0)
    second, best = np.argsort(hits)[-2:]
    wins = [i for i in range(60) if WORDS[predictions[i, best]] == TRUTH[str(i)]]
    wins = [i for i in wins if predictions[i, best] != predictions[i, second]]
    pick.tell(TRUTH)
    needed = pick.status().labels_to_overturn
    assert needed == (hits[best] - hits[second]) // 2 + 1

    wrong = {str(i): WORDS[predictions[i, second]] for i in wins[:needed]}
    misled = jaxsel.Selection.start(ARRAYS, tmp_path / "misled", tolerance=0, labels=TRUTH | wrong)
    assert misled.status().best == f"model_{second}"
    batch = tmp_path / "review.csv"
    for name in ("Ann", "Bo"):
        command(
            "ask",
            misled.path,
            "--review",
            "-n",
            15 if name == "Ann" else needed,
            "--out",
            batch,
            "--force",
        )
        assert set(wrong) <= {row["item_id"] for row in rows(batch)}
        assert misled.status().pending == len(rows(batch))
        write_rows(batch, [row | {"label": TRUTH[row["item_id"]]} for row in rows(batch)])
        printed = command("tell", misled.path, batch, "--by", name)
    assert f"Take model_{best}" in printed
    assert misled.labels() == TRUTH


def test_a_label_that_a_review_changes_cannot_help_a_confirmation(tmp_path):
    arrays = {"predictions": np.tile([0, 1], (30, 1))}
    pick = jaxsel.Selection.start(arrays, tmp_path / "pick", tolerance=0)
    pick.confirm("model_0")
    pick.tell({q.item_id: n % 2 for n, q in enumerate(pick.ask(24))}, by="Ann")
    before = pick.status().confirmation
    pick.tell({item: 1 for item, label in pick.labels().items() if label == "0"}, by="Bo")
    disputed = pick.ask(12, review=True)
    pick.tell({q.item_id: 1 for q in disputed}, by="Cy")  # now model 1 leads, on all 24
    reviewed = [q.item_id for q in pick.ask(12, review=True)]
    for name in ("Di", "Ed"):
        pick.tell(dict.fromkeys(reviewed, 0), by=name)
    assert list(pick.labels().values()).count("0") == len(reviewed) >= 8
    after = pick.status().confirmation
    assert before.unanswered_share == 0
    assert after.unanswered_share == round(len(reviewed) / 24, 4)
    assert after.difference.low < before.difference.low
    pick.confirm("model_0")
    assert pick.status().confirmation.attempt == 2


def test_the_desk_gives_nobody_anothers_item_until_it_is_abandoned(pick, monkeypatch):
    batch, counter = pick.ask(3), queue.WorkQueue(pick)
    assert counter.take("Ann") is None
    assert counter.restock(2) == counter.spare() == 2
    anns, bos = counter.take("Ann"), queue.WorkQueue(jaxsel.Selection(pick.path)).take("Bo")
    assert len({anns.ticket, bos.ticket, *(question.ticket for question in batch)}) == 5
    assert (counter.take("ann"), counter.take("Cy")) == (anns, None)
    counter.answer(anns.ticket, "Ann", "cat")
    assert (counter.undo("Ann"), pick.labels(), counter.take("Ann")) == (anns, {}, anns)
    counter.answer(anns.ticket, "Ann", "dog")
    monkeypatch.setattr(queue, "LEASE_SECONDS", 0)
    assert counter.take("Cy") == bos


def test_threads_that_ask_at_once_get_different_items(pick):
    asked = []
    others = [pick, pick, jaxsel.Selection(pick.path)]
    threads = [threading.Thread(target=lambda s=s: asked.extend(s.ask(5))) for s in others]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert len({question.item_id for question in asked}) == len(pick.pending()) == 15
