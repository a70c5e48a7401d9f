"""Simulated scores and probabilities, in every form, give the same collection or a message."""

import numpy as np
import pandas as pd
import pytest

import jaxsel
from jaxsel import InputError
from jaxsel.formats.hints import Hints
from jaxsel.formats.limits import Limits
from jaxsel.formats.sources import read
from jaxsel.loader import with_label_file

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

IDS = [f"k{number}" for number in range(6)]
TRUTH = ["ok", "ok", "fraud", "ok", "fraud", "ok"]
SCORES = {"lr": [0.1, 0.5, 0.9, 0.0, 0.7, 0.2], "lr_big": [0.3, 0.2, 1.0, 0.45, 0.35, 0.65]}
MATRIX = np.array(list(SCORES.values())).T
WIDE = pd.DataFrame({"id": IDS, **SCORES})
PETS = ["eel", "house_cat", "house_dog"]
SHARES = np.random.default_rng(0).dirichlet(np.ones(3), (6, 2)).round(4)


@pytest.fixture
def folder(write, tmp_path):
    """Writes the columns that a function makes for each model, the second file upside down."""

    def with_files(columns_of):
        for place, name in enumerate(SCORES):
            frame = pd.DataFrame({"id": IDS, **columns_of(MATRIX[:, place], SHARES[:, place])})
            write(f"runs/{name}.csv", frame[:: -1 if place else 1].to_csv(index=False))
        return tmp_path / "runs"

    return with_files


def said(scores, threshold=0.5):
    return np.where(scores >= threshold, "fraud", "ok")


def assert_scores(collection, positive="fraud", threshold=0.5):
    assert collection.model_names == tuple(SCORES)
    assert collection.probabilities.dtype == np.float32
    number = collection.class_names.index(positive)
    np.testing.assert_allclose(collection.probabilities[:, :, number], MATRIX, atol=1e-6)
    np.testing.assert_allclose(collection.probabilities.sum(axis=2), 1, atol=1e-6)
    np.testing.assert_array_equal(collection.predictions == number, threshold <= MATRIX)


def assert_shares(collection):
    assert (collection.model_names, collection.class_names) == (tuple(SCORES), tuple(PETS))
    np.testing.assert_allclose(collection.probabilities, SHARES, atol=1e-6)
    np.testing.assert_array_equal(collection.predictions, SHARES.argmax(axis=2))


@pytest.mark.parametrize(
    ("labels", "positive", "classes"),
    [
        (None, None, ("0", "1")),
        (None, "fraud", ("not fraud", "fraud")),
        (TRUTH, "Fraud", ("ok", "fraud")),
        (["ok"] + [None] * 5, "fraud", ("ok", "fraud")),
        ([0.0, 1.0] * 3, None, ("0", "1")),
        ([0, 1] * 3, 0, ("1", "0")),
        ([False, True] * 3, None, ("False", "True")),
    ],
)
def test_the_two_classes_of_a_score(labels, positive, classes):
    collection = jaxsel.load(WIDE.assign(label=labels), positive=positive)
    assert set(collection.class_names) == set(classes)
    assert_scores(collection, classes[1])
    assert f"probability of {classes[1]!r}" in collection.notes[0]


def test_a_file_of_labels_names_the_other_class(write):
    hints = with_label_file(Hints(positive="fraud"), write("l.csv", "id,label\nk0,ok\n"))
    path = write("wide.csv", WIDE.to_csv(index=False, sep=";", decimal=","))
    assert read(path, hints=hints).class_names == ("fraud", "ok")
    assert_scores(read(path, hints=hints))


@pytest.mark.parametrize("threshold", [0.5, 0.7])
@pytest.mark.parametrize(
    "columns_of",
    [
        lambda p, _: {"score": p},
        lambda p, _: {"prediction": p},
        lambda p, _: {"label": TRUTH, "y_score": p, "latency": p + 3.5},
        lambda p, _: {"is_fraud": [0, 0, 1, 0, 1, 0], "channel": ["web", "shop"] * 3, "p": p},
        lambda p, _: {"prediction": (p >= 0.5) * 1, "score": p},
        lambda p, _: {"y_true": TRUTH, "p": p},
        lambda p, _: {"prediction": said(p), "prob": p},
        lambda p, _: {"prediction": said(p), "prob": 1 - p},
        lambda p, _: {"label": said(p), "score": np.maximum(p, 1 - p)},
        lambda p, _: {"label": TRUTH, "p_ok": 1 - p},
        lambda p, _: {"fraud": p, "ok": 1 - p},
    ],
)
def test_a_file_of_scores_for_each_model(folder, columns_of, threshold):
    collection = jaxsel.load(folder(columns_of), positive="fraud", threshold=threshold)
    assert_scores(collection, threshold=threshold)


def test_a_models_own_predictions_stand_beside_its_scores(folder):
    collection = jaxsel.load(folder(lambda p, _: {"pred": said(p, 0.3), "score": p}))
    assert_scores(collection, threshold=0.3)
    unrelated = folder(lambda p, _: {"pred": said(p), "score": [0.1, 0.4, 0.3, 0.6, 0.2, 0.9]})
    assert jaxsel.load(unrelated).probabilities is None
    with pytest.raises(InputError, match="do not follow its predictions"):
        jaxsel.load(unrelated, metric="roc_auc")


def test_a_long_table_of_scores():
    long = WIDE.melt("id", var_name="model", value_name="score")
    assert_scores(jaxsel.load(long), "1")
    long.loc[8, "score"] = 1.5
    with pytest.raises(InputError, match=r"'lr_big' has 1.5 in row 9"):
        jaxsel.load(long)


@pytest.mark.parametrize("heading", ["{m}_{c}", "{m}:{c}", "{m}.{c}", "{m}_prob_{c}", "{c}_{m}"])
def test_a_wide_table_with_a_column_for_each_class(heading):
    columns = {
        heading.format(m=model, c=pet): SHARES[:, place, number]
        for place, model in enumerate(SCORES)
        for number, pet in enumerate(PETS)
    }
    frame = pd.DataFrame({"id": IDS, **columns})
    assert jaxsel.load(frame, models="lr").model_names == ("lr",)
    assert_shares(jaxsel.load(frame))
    frame.iloc[2, 1] = np.nan
    with pytest.raises(InputError, match=r"'lr' in row 3 sum to 0.\d+, not 1. Some .* missing"):
        jaxsel.load(frame)


@pytest.mark.parametrize("heading", ["{}", "p_{}", "prob_{}", "P({})"])
def test_a_file_with_a_column_for_each_class(folder, heading):
    def columns_of(_, shares):
        return dict(zip(map(heading.format, PETS), shares.T, strict=True))

    assert_shares(jaxsel.load(folder(columns_of)))
    with pytest.raises(InputError, match=r"percentages|sum to 1"):
        jaxsel.load(folder(lambda p, shares: columns_of(p, shares * 100)))
    with pytest.raises(InputError, match="do not sum to 1"):
        jaxsel.load(folder(lambda p, shares: columns_of(p, shares / 2)))


def test_a_long_table_with_a_row_for_each_class():
    index = pd.MultiIndex.from_product([IDS, SCORES, PETS], names=["item", "model", "class"])
    long = pd.DataFrame({"probability": SHARES.ravel()}, index).reset_index()
    assert_shares(jaxsel.load(long))
    with pytest.raises(InputError, match=r"'k0' of row 1 .* later row too"):
        jaxsel.load(pd.concat([long, long[:1]]))


def test_names_that_only_look_like_classes_are_models():
    grid = {f"{m}_v{v}": MATRIX[:, 0] ** v / k for k, m in enumerate("ab", 1) for v in (1, 2)}
    assert jaxsel.load(pd.DataFrame(grid), positive="fraud").num_models == 4
    assert jaxsel.load(pd.DataFrame(grid), models=list(grid)).num_models == 4
    with pytest.raises(InputError, match="do not sum to 1"):
        jaxsel.load(pd.DataFrame(grid))


def test_models_with_scores_beside_models_with_classes():
    rules = {"rule": [0, 0, 1, 0, 1, 0], "other": [0, 0, 1, 0, 1, 1], "amount": MATRIX[:, 0] * 99}
    for options, positive in (({}, "1"), ({"positive": "fraud"}, "fraud")):
        collection = jaxsel.load(WIDE.assign(**rules), **options)
        assert collection.model_names == (*SCORES, "rule", "other")
        chances = collection.probabilities[:, :, collection.class_names.index(positive)]
        np.testing.assert_allclose(chances[:, 1:3].T, [SCORES["lr_big"], rules["rule"]], atol=1e-6)


def test_one_model_with_classes_is_told_from_a_column_about_the_items():
    frame = WIDE.assign(rule=said(MATRIX[:, 0]), channel=["web", "shop"] * 3)
    assert jaxsel.load(frame, positive="fraud").model_names == (*SCORES, "rule")
    by_class = {"a_ok": [0.2, 0.6], "a_fraud": [0.8, 0.4], "b_ok": [0, 1], "b_fraud": [1, 0]}
    assert jaxsel.load(pd.DataFrame(by_class)).predictions.tolist() == [[0, 0], [1, 1]]


def test_numbers_that_describe_the_items_are_still_no_models():
    frame = pd.DataFrame({"a": TRUTH, "b": TRUTH, "weight": [0.2, 0.8, 0.4, 0.3, 0.6, 0.7]})
    collection = jaxsel.load(frame)
    assert (collection.model_names, collection.probabilities) == (("a", "b"), None)


def test_a_missing_score_is_no_prediction():
    frame = WIDE.assign(lr=[None, *SCORES["lr"][1:]])
    collection = jaxsel.load(frame, threshold=0.2)
    assert collection.predictions[0].tolist() == [-1, 1]
    assert collection.probabilities[0, 0].tolist() == [0.5, 0.5]
    with pytest.raises(InputError, match="'lr' has no score in row 1"):
        jaxsel.load(frame, metric="log_loss")


@pytest.mark.parametrize(
    "scores",
    [[-80.5, -70.5, -0.1, 0.2, 70.5, 80.5], 1 - np.logspace(-8, -13, 6), np.arange(6) * 9.5],
)
def test_the_order_of_scores_survives_for_auc(scores):
    chances = jaxsel.load(WIDE.assign(lr=scores), metric="roc_auc").probabilities[:, 0, 1]
    assert (np.diff(chances) > 0).all()
    assert 0 <= chances[0] < chances[-1] <= 1


def test_arrays_of_scores_and_probabilities(tmp_path):
    names = {"model_names": list(SCORES)}
    assert_scores(jaxsel.load({"predictions": MATRIX, "labels": [0, 1] * 3} | names), "1")
    assert_scores(jaxsel.load({"predictions": MATRIX, "labels": TRUTH} | names, positive="fraud"))
    floats = {"predictions": MATRIX, "labels": [0.0, 1.0] * 3} | names
    assert_scores(jaxsel.load(floats, metric="f1"), "1")
    np.savez(tmp_path / "p.npz", probabilities=SHARES, class_names=PETS, **names)
    assert_shares(jaxsel.load(tmp_path / "p.npz"))
    both = np.stack([1 - MATRIX, MATRIX], axis=2).astype(np.float32)
    arrays = {"predictions": both.argmax(axis=2), "probabilities": both} | names
    assert_scores(jaxsel.load(arrays, threshold=0.7), "1", threshold=0.7)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"lr": MATRIX[:, 0] * 99.5}, {}, "'lr' has 9.95 in row 1.* percentages"),
        ({"lr": MATRIX[:, 0] - 0.45}, {}, "'lr' has -0.35 in row 1.* sigmoid"),
        ({"lr": ["9%", "12.5%"] * 3}, {}, "'9%' as its score of 'lr'.* 0.25 for 25%"),
        ({"lr": [0.1, "error", 0.3] * 2}, {}, "row 2 has 'error' as its score of 'lr'"),
        ({"label": TRUTH}, {}, "say with --positive"),
        ({"label": TRUTH}, {"positive": "spam"}, "'spam' is not one of ok, fraud"),
        ({"label": "fraud"}, {"positive": "fraudd"}, "Did you mean 'fraud'"),
        ({"label": PETS * 2}, {}, "suits two classes"),
        ({"label": MATRIX[:, 0]}, {}, "--metric mae"),
        ({"is_fraud": [0, 1] * 3}, {}, "may hold true labels"),
        ({"lr": 1 - MATRIX[:, 1], "label": TRUTH}, {}, "are of 'lr', 'lr_big', and the labels"),
        ({"gold": [0, 1] * 3}, {}, "may hold true labels"),
        ({}, {"threshold": 50}, "threshold must be above 0 and at most 1"),
        (dict.fromkeys(SCORES, TRUTH), {"threshold": 0.3}, "--threshold is for scores"),
        (dict.fromkeys(SCORES, TRUTH), {"positive": "spam"}, "'spam' is not one of"),
    ],
)
def test_a_fault_in_scores_is_named(changes, options, message):
    with pytest.raises(InputError, match=message):
        jaxsel.load(WIDE.assign(**changes), **options)


def test_scores_of_the_other_class_draw_a_warning():
    frame = pd.concat([WIDE.assign(label=TRUTH).drop(columns="id")] * 5, ignore_index=True)
    assert "lower than the others" in jaxsel.load(frame, positive="ok").notes[-1]
    assert len(jaxsel.load(frame, positive="fraud").notes) == 1


def test_limits_count_models_and_not_their_columns(write):
    header = ",".join(f"{model}_{pet}" for model in "abc" for pet in ("cat", "dog"))
    path = write("wide.csv", header + "\n0.25,0.75,0.0,1.0,0.5,0.5" * 60)
    assert read(path, limits=Limits(models=3, predictions=180)).probabilities.shape == (60, 3, 2)
    for text in (path.read_text(), "a,b,c" + "\n0.1,0.2,0.3" * 60):
        with pytest.raises(InputError, match="up to 170 predictions"):  # and not the stray cell
            read(write("cut.csv", text + ",x"), limits=Limits(predictions=170))
