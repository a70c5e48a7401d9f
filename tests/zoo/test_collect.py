import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifier
from sklearn.naive_bayes import GaussianNB

import jaxsel
from jaxsel.zoo.images import load_images
from tests.helpers import command, python

TEXTS = ["purr", "woof", "purr purr", "woof woof", "purr woof"]


def classes_of(collection):
    return np.array(collection.class_names)[collection.predictions].T.tolist()


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def by_first_word(texts):
    return ["cat" if text.startswith("purr") else "dog" for text in texts]


def sorted_by_score(texts):
    """As a pipeline gives them, and in capitals."""
    return [{"DOG": 0.8, "CAT": 0.2} if "woof" in t else {"CAT": 0.9, "DOG": 0.1} for t in texts]


class Counting:
    def __init__(self, stop_at=None):
        self.seen, self.stop_at = [], stop_at

    def __call__(self, texts):
        if self.stop_at in texts:
            raise KeyboardInterrupt
        self.seen += texts
        return by_first_word(texts)


def test_estimators_give_their_own_predictions(tmp_path):
    pixels, labels = load_digits(return_X_y=True)
    models = {"bayes": GaussianNB(), "ridge": RidgeClassifier()}
    for model in models.values():
        model.fit(pixels[200:], labels[200:])
    made = jaxsel.collect(
        models, pixels[:100], tmp_path / "c", labels=labels[:100], embed=lambda x: x[:, :5]
    )
    expected = [model.predict(pixels[:100]).astype(str).tolist() for model in models.values()]
    assert classes_of(made) == expected
    np.testing.assert_allclose(
        made.probabilities[np.arange(100)][:, 0],
        models["bayes"].predict_proba(pixels[:100]),
        atol=1e-6,
    )
    np.testing.assert_array_equal(made.embeddings, pixels[:100, :5])
    result = jaxsel.simulate(jaxsel.load(tmp_path / "c"), "qdd", realisations=2)
    assert result.summary()[0]["labels_to_90"]


def test_classes_are_joined_by_name_and_never_by_place(tmp_path):
    models = {"words": by_first_word, "scores": sorted_by_score}
    made = jaxsel.collect(models, TEXTS, tmp_path / "c", classes=["dog", "cat"], batch_size=1)
    assert classes_of(made) == [
        ["cat", "dog", "cat", "dog", "cat"],
        ["cat", "dog", "cat", "dog", "dog"],
    ]
    np.testing.assert_allclose(made.probabilities[np.arange(2)][:, 1], [[0.1, 0.9], [0.8, 0.2]])


def test_other_names_need_a_class_map(tmp_path):
    models = {"numbered": lambda texts: [{"LABEL_0": 1, "LABEL_1": 0}] * len(texts)}
    models["scores"] = sorted_by_score
    with pytest.warns(UserWarning, match="numbered: what do 'LABEL_0', 'LABEL_1' mean"):
        assert jaxsel.collect(models, TEXTS, tmp_path / "c").model_names == ("scores",)
    class_map = {"numbered": {"LABEL_0": "dog", "LABEL_1": "cat"}}
    made = jaxsel.collect(models, TEXTS, tmp_path / "c", class_map=class_map)
    assert classes_of(made) == [["dog"] * 5, ["cat", "dog", "cat", "dog", "dog"]]


def test_an_interrupted_run_repeats_no_batch(tmp_path):
    options = {"batch_size": 2, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        jaxsel.collect({"m": Counting(stop_at=TEXTS[2])}, TEXTS, tmp_path / "c", **options)
    made = jaxsel.collect({"m": (again := Counting())}, TEXTS, tmp_path / "c", **options)
    assert again.seen == TEXTS[2:]
    assert classes_of(made) == [by_first_word(TEXTS)]

    changed = ["woof", *TEXTS[1:]]
    made = jaxsel.collect({"m": (again := Counting())}, changed, tmp_path / "c", **options)
    assert again.seen == changed[:2]
    assert classes_of(made) == [by_first_word(changed)]


def test_classes_match_however_their_accents_are_stored(tmp_path):
    model = {"m": lambda texts: ["CAFE\u0301"] * len(texts)}
    made = jaxsel.collect(model, TEXTS, tmp_path / "c", classes=["tea", "caf\u00e9"])
    assert made.predictions[:, 0].tolist() == [1] * 5


@pytest.fixture(params=["with a record of its inputs", "without one, as first released"])
def collected(request, tmp_path):
    """A folder with one model, and with ids, labels and embeddings."""
    jaxsel.collect(
        {"scores": sorted_by_score},
        TEXTS,
        tmp_path / "c",
        ids="abcde",
        labels=["cat", "dog", "", "dog", "cat"],
        classes=["cat", "dog"],
        embed=lambda texts: [[len(text)] for text in texts],
        batch_size=2,
    )
    if request.param.startswith("without"):
        (tmp_path / "c/.batches/inputs.json").unlink()
    return tmp_path / "c"


@pytest.mark.parametrize("classes", [(), ("eel", "dog", "cat")])
def test_a_second_collect_adds_to_the_first(collected, classes):
    made = jaxsel.collect({"words": by_first_word}, TEXTS, collected, classes=classes)
    assert made.model_names == ("scores", "words")
    assert classes_of(made) == [["cat", "dog", "cat", "dog", "dog"], by_first_word(TEXTS)]
    cat, dog = map(made.class_names.index, ["cat", "dog"])
    np.testing.assert_allclose(made.probabilities[np.arange(2)][:, 0, cat], [0.9, 0.2])
    assert made.ids.tolist() == list("abcde")
    assert made.labels.tolist() == [cat, dog, -1, dog, cat]
    assert made.embeddings[:, 0].tolist() == [len(text) for text in TEXTS]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("texts", "classes", "reason"),
    [
        (TEXTS[::-1], (), "on other inputs"),
        (TEXTS[:4], (), "on other inputs"),
        ([*TEXTS, "purr"], (), "on other inputs"),
        (TEXTS, ["cat", "eel"], "in the classes 'cat', 'dog'"),
    ],
)
def test_a_second_collect_that_would_drop_a_model_is_refused(collected, texts, classes, reason):
    before, model = contents(collected), Counting()
    with pytest.raises(jaxsel.InputError, match=f"'scores' {reason}"):
        jaxsel.collect({"words": model}, texts, collected, classes=classes)
    assert (contents(collected), model.seen) == (before, [])


@pytest.mark.slow
def test_a_model_that_fails_the_second_time_keeps_its_predictions(collected):
    before = classes_of(jaxsel.load(collected))
    models = {"scores": lambda texts: 1 / 0, "words": by_first_word}
    with pytest.raises(jaxsel.InputError, match=r"(?s)on other inputs.*ZeroDivisionError"):
        jaxsel.collect(models, TEXTS[:2], collected)
    with pytest.warns(UserWarning, match="earlier predictions stay"):
        made = jaxsel.collect(models, TEXTS, collected)
    assert classes_of(made) == [*before, by_first_word(TEXTS)]


def test_a_later_model_may_predict_a_class_that_no_earlier_one_did(tmp_path):
    jaxsel.collect({"dogs": lambda texts: ["dog"] * len(texts)}, TEXTS, tmp_path / "c")
    made = jaxsel.collect({"words": by_first_word}, TEXTS, tmp_path / "c")
    assert classes_of(made) == [["dog"] * 5, by_first_word(TEXTS)]


def test_a_collect_keeps_others_out_of_its_folder(tmp_path):
    def model(texts):
        with pytest.raises(jaxsel.InputError, match="another collect is working"):
            jaxsel.collect({"second": by_first_word}, TEXTS, tmp_path / "c")
        return by_first_word(texts)

    assert jaxsel.collect({"first": model}, TEXTS, tmp_path / "c").model_names == ("first",)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (lambda texts: 1 / 0, "ZeroDivisionError"),
        (lambda texts: ["cat"], "1 answers for 5 inputs"),
        (lambda texts: np.full((len(texts), 2), 3.0), "softmax"),
        (lambda texts: ["eel"] * len(texts), "it has 'eel'"),
    ],
)
def test_a_model_that_fails_costs_no_other(tmp_path, broken, reason):
    models = {"first": by_first_word, "broken": broken, "last": sorted_by_score}
    with pytest.warns(UserWarning, match=f"broken: .*{reason}"):
        made = jaxsel.collect(models, TEXTS, tmp_path / "c", classes=["cat", "dog"])
    assert made.model_names == ("first", "last")


def test_an_unreadable_image_is_left_out(tmp_path):
    (folder := tmp_path / "images").mkdir()
    for name, colour in {"a.png": "red", "c.PNG": "blue"}.items():
        Image.new("RGB", (4, 4), colour).save(folder / name)
    (folder / "b.jpg").write_text("no image")
    model = {"m": lambda images: ["red" if i.getpixel((0, 0))[0] else "blue" for i in images]}
    with pytest.warns(UserWarning, match=r"Left out b\.jpg"):
        made = jaxsel.collect(model, folder, tmp_path / "c", batch_size=1)
    assert (made.ids.tolist(), classes_of(made)) == (["a.png", "c.PNG"], [["red", "blue"]])


def test_a_folder_of_other_files_is_not_written_to(tmp_path):
    (tmp_path / "labels.npy").write_text("mine")
    with pytest.raises(jaxsel.InputError, match="neither empty"):
        jaxsel.collect({"m": by_first_word}, TEXTS, tmp_path)
    assert (tmp_path / "labels.npy").read_text() == "mine"


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    (tmp_path / "t.csv").write_text("id,text\n1,purr\n")
    printed = command(
        "collect", tmp_path / "t.csv", "--model", "a/b", "--out", tmp_path / "c", status=2
    )
    assert 'pip install ".[hub]"' in printed
    monkeypatch.setitem(sys.modules, "sklearn.datasets", None)
    with pytest.raises(jaxsel.InputError, match=r'pip install ".\[train\]"'):
        load_images(None)


@pytest.mark.slow
def test_no_module_imports_an_extra():
    script = """
import importlib, pkgutil, sys, jaxsel
for module in pkgutil.walk_packages(jaxsel.__path__, "jaxsel."):
    if module.name != "jaxsel.__main__":
        importlib.import_module(module.name)
print(*sys.modules)
"""
    imported = set(python("-c", script).stdout.split())
    assert "jaxsel.zoo.hub" in imported
    assert not imported & {"torch", "transformers", "timm", "sklearn", "optuna", "pandas"}
