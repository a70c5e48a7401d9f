import shutil

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

import jaxsel
from experiments.confirming import TOLERANCE, traps
from tests.helpers import WORDS


def ids(questions):
    return [question.item_id for question in questions]


def answer(selection, truth, item_ids):
    return selection.tell({item_id: truth[item_id] for item_id in item_ids})


def hits(arrays, truth):
    return (np.array(WORDS)[arrays["predictions"]] == np.c_[list(truth.values())]).sum(axis=0)


@pytest.mark.parametrize(
    "strategy", ["bayes_picker", pytest.param("model_picker", marks=pytest.mark.slow), "qbc_margin"]
)
def test_labelling_to_the_end_is_certain_of_the_best(job, start, strategy):
    selection, asked = start(job[0], tolerance=0, strategy=strategy), []
    while batch := ids(selection.ask(70)):
        asked += answer(selection, job[1], batch).stored
    differing = [len(set(row)) > 1 for row in job[0]["predictions"]]
    assert sorted(asked) == np.array(job[0]["item_ids"])[differing].tolist()
    status = selection.status()
    assert (status.best, status.level) == (f"model_{hits(*job).argmax()}", "certain")


def test_partial_and_repeated_answers(selection, truth):
    first, second = ids(selection.ask(50)), ids(selection.ask(50))
    assert len({*first, *second}) == 100
    assert len(answer(selection, truth, first[:12:-1]).stored) == 37
    assert ids(selection.pending()) == first[:13] + second
    again = answer(selection, truth, first)
    assert (len(again.known), len(again.stored)) == (37, 13)


def test_the_order_of_columns_and_answers_and_the_class_numbers_decide_nothing(job, start):
    arrays, truth = job
    names = [f"model_{model}" for model in range(6)]
    plain = start({"predictions": arrays["predictions"], "model_names": names})
    odd = start({"predictions": 10 * arrays["predictions"][:, ::-1], "model_names": names[::-1]})
    batch = ids(plain.ask(20))
    assert ids(odd.ask(20)) == batch
    numbers = {item: WORDS.index(truth[item.zfill(3)]) for item in batch}
    plain.tell(numbers)
    for item in batch[::-1]:
        odd.tell({item: 10 * numbers[item]})
    assert odd.status() == plain.status()


def test_typed_labels(selection):
    selection.tell({"000": " Cat "})
    with pytest.raises(jaxsel.InputError, match="nearest class is 'dog'"):
        selection.tell({"001": "cat", "002": "dgo"})
    assert selection.labels() == {"000": "cat"}
    selection.tell({"002": "dgo"}, new_classes=True)
    assert selection.status().labels == 2


def test_a_label_is_replaced_only_on_request(selection):
    selection.tell({"000": "cat"})
    assert selection.tell({"000": "dog"}).conflicting == ["000"]
    assert selection.labels() == {"000": "cat"}
    assert selection.tell({"000": "dog"}, replace=True).replaced == ["000"]
    assert selection.labels() == {"000": "dog"}
    assert b'"label": "cat"' in selection.path.read_bytes()


def test_known_labels_are_taken_in_and_never_asked_for(job, start):
    labels = np.where(np.arange(300) < 100, list(job[1].values()), "")
    selection = start(job[0] | {"labels": labels}, labels={"200": job[1]["200"]})
    assert selection.status().labels == 101
    assert not set(ids(selection.ask(300))) & set(selection.labels())


@pytest.mark.parametrize("predictions", [[[1, 1], [0, 0]], [[1], [0]], [[1, 1]]])
def test_nothing_to_choose_gets_a_plain_answer(start, predictions):
    selection = start(np.array(predictions))
    status = selection.status()
    assert (status.level, status.can_stop, selection.ask(50)) == ("certain", True, [])
    assert len([status.best, *status.tied]) == len(predictions[0])


@pytest.mark.slow
def test_copies_of_a_model_are_named_together(job, start):
    best, predictions = hits(*job).argmax(), job[0]["predictions"]
    copied = job[0] | {"predictions": np.c_[predictions, predictions[:, best]]}
    status = start(copied, labels=job[1]).status()
    assert {status.best, *status.tied} == {f"model_{best}", "model_6"}


@pytest.mark.slow
def test_copies_of_the_best_item_do_not_fill_a_batch(job, start, selection):
    predictions, favourite = job[0]["predictions"], int(selection.ask()[0].item_id)
    rows = np.r_[np.arange(300), [favourite] * 100]
    batch = [int(item) for item in ids(start(predictions[rows]).ask(50))]
    assert len(set(batch)) == 50
    assert (rows[batch] == favourite).sum() < 25


def test_accuracy_comes_from_the_uniform_sample_alone(job, start):
    selection = start(job[0])
    sample = answer(selection, job[1], ids(selection.ask(80, uniform=True))).stored
    answer(selection, job[1], ids(selection.ask(60)))
    status = selection.status()
    predicted = job[0]["predictions"][:, int(status.best[-1])]
    right = sum(WORDS[predicted[int(item)]] == job[1][item] for item in sample)
    assert status.accuracy.estimate == right / 80
    assert (status.accuracy.low, status.accuracy.high) == pytest.approx(
        proportion_confint(right, 80, alpha=0.05 / 6, method="beta")  # any of six could have won
    )


def test_a_winner_that_was_ahead_before_the_sample_gets_most_of_the_error_rate(selection, truth):
    answer(selection, truth, ids(selection.ask(150)))
    favourite = selection.status().best
    answer(selection, truth, ids(selection.ask(40, uniform=True)))
    status = selection.status()
    right, size = round(status.accuracy.estimate * status.accuracy.labels), status.accuracy.labels
    assert status.best == favourite
    assert (status.accuracy.low, status.accuracy.high) == pytest.approx(
        proportion_confint(right, size, alpha=0.04, method="beta")
    )


@pytest.mark.parametrize("withheld", ["late", "skipped"])
def test_withholding_the_rivals_wins_confirms_nothing(start, withheld):
    predictions = traps()["a rival one item past the tolerance"].predictions
    selection = start(predictions, tolerance=100 * (TOLERANCE + 0.5) / len(predictions))
    selection.confirm("model_0")
    while batch := ids(selection.ask(50)):
        wins = {item: 0 for item in batch if predictions[int(item), 0] == 0}
        selection.tell(dict.fromkeys(batch if withheld == "skipped" else []) | wins)
        status = selection.status()
        assert (status.level, status.can_stop) == ("estimate", False)
    # The estimate, which takes the answers at face value, is fooled.
    assert (status.best, status.labels) == ("model_0", 200)


def test_a_selection_is_whole_in_its_one_file(selection, truth, tmp_path):
    answer(selection, truth, ids(selection.ask(30))[:20])
    before = selection.status(), selection.pending()
    moved = jaxsel.Selection(shutil.move(selection.path, tmp_path / "é #1?.db"))
    assert (moved.status(), moved.pending()) == before


def test_past_the_limits_nothing_is_made(start, tmp_path):
    with pytest.raises(jaxsel.InputError, match="up to 2,000 models"):
        start(np.zeros((2, 2001), int))
    assert not list(tmp_path.glob("*.jaxsel"))
