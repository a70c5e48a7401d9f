"""References, from a table to a confirmed model. All texts are simulated."""

import json
import re

import jiwer
import numpy as np
import pandas as pd
import pytest
import sacrebleu
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import jaxsel
from experiments.references import traps, wrong_confirmations
from jaxsel.kinds.references.scorers import ChrF
from tests.helpers import command, rows, write_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*outputs are empty")
VOCABULARY = [
    "the",
    "Cat",
    "sat,",
    "on",
    "mat.",
    "größer",
    "犬が",
    "走る",
    "قطة",
    "🙂",
    "it's",
    "None",
]
ERRORS = {"fair": 0.2, "good": 0.08, "poor": 0.5}


def simulated(size=60, seed=0):
    rng = np.random.default_rng(seed)
    truth = [rng.choice(VOCABULARY, rng.integers(1, 12)).tolist() for _ in range(size)]

    def spoilt(words, rate):
        swapped = (rng.choice(VOCABULARY) if rng.random() < rate else word for word in words)
        return " ".join(word for word in swapped if rng.random() > rate / 2)

    columns = {name: [spoilt(words, rate) for words in truth] for name, rate in ERRORS.items()}
    ids = [f"s{n}" for n in range(size)]
    return pd.DataFrame({"item_id": ids, "label": list(map(" ".join, truth))} | columns)


def mean_chrf(references, outputs):
    pairs = zip(outputs, references, strict=True)
    return np.mean([sacrebleu.sentence_chrf(ours, [theirs]).score for ours, theirs in pairs]) / 100


def set_f1(references, outputs):
    tables = MultiLabelBinarizer(classes=VOCABULARY).fit_transform
    true, said = (tables([text.split() for text in texts]) for texts in (references, outputs))
    return f1_score(true, said, average="samples", zero_division=1)


def shared_words(output, reference):
    return 10 * len(set(output.split()) & set(reference.split())) / len(set(reference.split()))


LIBRARIES = {"wer": jiwer.wer, "cer": jiwer.cer, "chrf": mean_chrf, "set_f1": set_f1}


@pytest.mark.parametrize("metric", LIBRARIES)
def test_each_metric_is_its_librarys(metric):
    frame = given = simulated()
    if metric == "set_f1":
        given = frame.assign(**{n: frame[n].str.split() for n in ["label", *ERRORS]})
    data = jaxsel.load(given, metric=metric, normalise=False)
    values = np.array([LIBRARIES[metric](list(frame.label), list(frame[name])) for name in ERRORS])
    gaps = jaxsel.simulate(data, "uniform", realisations=1, budget=1).model_gaps[0]
    np.testing.assert_allclose(gaps, 100 * abs(values - values[1]), atol=1e-6)


@pytest.mark.parametrize(
    ("metric", "output", "reference", "value"),
    [
        ("wer", "it’s a well-known Cat", "It's a well known cat.", 0),
        ("cer", "CAFE\u0301!", "café", 0),
        ("exact_match", "The Beatles!", "beatles", 1),
        ("token_f1", "the red red fox", "A red hen", 0.4),
        ("set_f1", '["A", "a", 1]', "a; 1; b", 0.8),
        ("set_f1", "", "[]", 1),
    ],
)
def test_each_normalisation_is_as_stated(tmp_path, metric, output, reference, value):
    frame = pd.DataFrame({"model": ["m"], "item_id": ["x"], "output": output, "label": reference})
    status = jaxsel.Selection.start(frame, tmp_path / "s", metric=metric).status()
    assert status.value.estimate == pytest.approx(value)


def test_the_quick_likeness_is_chrf():
    texts = [ChrF().units(text) for text in ["", "a", *simulated().good[:12]]]
    np.testing.assert_allclose(ChrF().likeness(texts), ChrF().amounts(texts, texts), atol=1e-6)


@pytest.mark.parametrize("metric", ["wer", pytest.param("chrf", marks=pytest.mark.slow)])
def test_from_a_table_to_a_confirmed_model_and_a_report(tmp_path, monkeypatch, metric):
    monkeypatch.chdir(tmp_path)
    frame = simulated(200)
    truth = dict(zip(frame.item_id, frame.pop("label"), strict=True))
    frame.assign(source="=a sentence", domain=["x", "y"] * 100).to_csv("outputs.csv", index=False)
    assert "--metric wer" in command("inspect", "outputs.csv")
    options = "--metric", metric, "--no-normalise", "--slice-by", "domain"
    assert "expect about" in command("plan", "outputs.csv", *options)
    command("start", "outputs.csv", *options, "--into", "pick")
    selection = jaxsel.Selection("pick")
    command("confirm", "pick", "--model", "good")
    while selection.status(overturn=False).gate == "undecided":
        command("ask", "pick", "-n", 30, "--out", "b.csv", "--force")
        batch = [row | {"reference": truth[row["item_id"]]} for row in rows(tmp_path / "b.csv")]
        assert not set(ERRORS) & batch[0].keys()
        command("tell", "pick", write_rows(tmp_path / "b.csv", batch))
    status = selection.status()
    assert (status.best, status.level, status.labels < 200) == ("good", "confirmed", True)
    for how in ("review", "measure"):
        asked = selection.ask(60, **{how: True})
        selection.tell({q.item_id: truth[q.item_id] for q in asked}, by="Ann")
    exact, value = (
        LIBRARIES[metric](list(truth.values()), list(frame.good)),
        selection.status().value,
    )
    assert value.low <= exact <= value.high
    page = jaxsel.write_report(selection).read_text()
    assert page.count("<ins>") > 1 < page.count("<del>")

    selection.tell(truth)
    assert selection.status().value.estimate == pytest.approx(exact)
    other = LIBRARIES[metric](list(truth.values()), list(frame.fair))
    assert selection.compare("good", "fair").difference == pytest.approx(100 * abs(exact - other))


def test_a_score_of_your_own_is_needed_only_for_new_references(tmp_path):
    frame, path = simulated(), tmp_path / "pick"
    first = frame.drop(columns="good").assign(label=frame.label[:20])
    jaxsel.Selection.start(first, path, score=shared_words, scale=(0, 10))
    without = jaxsel.Selection(path)
    assert without.status().best == "fair" and len(without.ask(2)) == 2
    for score, message in {
        None: "whose code is not in the file",
        (lambda *_: 5): "other figures",
        (lambda *_: 11): "off the scale 0:10",
    }.items():
        with pytest.raises(jaxsel.InputError, match=message):
            jaxsel.Selection(path, score=score).tell({"s30": "the"})
    assert len(without.labels()) == 20

    selection = jaxsel.Selection(path, score=shared_words)
    selection.add(frame[["item_id", "good", "label"]])
    without.drop(models=["poor"])
    expected = np.mean(list(map(shared_words, frame.good, frame.label))) / 10
    assert without.status().value.estimate == pytest.approx(expected)


def test_lists_in_json_lines_stay_lists(tmp_path):
    records = [
        {"id": "a", "one": ["x, y"], "two": ["x", "y"], "label": ["x, y"]},
        {"id": "b", "one": [], "two": ["z"], "label": []},
        {"id": "c", "one": ["p", "q"], "two": [], "label": None},
    ]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)))
    (tmp_path / "l.jsonl").write_text(json.dumps({"id": "c", "label": ["q", "p"]}))
    selection = jaxsel.Selection.start(tmp_path / "t.jsonl", tmp_path / "s", metric="set_f1")
    selection.tell(tmp_path / "l.jsonl")
    assert [model.expected_gap for model in selection.status().models] == [0, 100]


def test_people_may_word_a_reference_differently(tmp_path):
    selection = jaxsel.Selection.start(
        simulated().drop(columns="label"), tmp_path / "s", metric="wer"
    )
    selection.tell({"s1": "the cat sat on a mat", "s2": "Paris"}, by="Ann")
    assert selection.tell({"s1": "the cat sat on the mat", "s2": "1984"}, by="Bo").disputed == [
        "s2"
    ]
    selection.tell({"s2": "paris"}, by="Cy")
    assert selection.labels() == {"s1": "the cat sat on a mat", "s2": "Paris"}


@pytest.mark.parametrize(
    ("metric", "said", "settled"),
    [
        ("exact_match", ["1984", "1985"], None),
        ("exact_match", ["1984", "1985", "1985."], "1985"),
        ("set_f1", ["a; b", "b;a"], "a; b"),
        ("wer", ["a b c", "a b c", "a b d", "a e d", "a e d f"], "a b c"),
    ],
)
def test_references_are_compared_as_the_metric_reads_them(tmp_path, metric, said, settled):
    frame = simulated(3).drop(columns="label")
    selection = jaxsel.Selection.start(frame, tmp_path / "s", metric=metric)
    for person, text in enumerate(said):
        selection.tell({"s1": text}, by=f"person {person}")
    assert selection.labels().get("s1") == settled


def test_silence_tabs_and_apostrophes_are_scored_as_jiwer_does(tmp_path):
    outputs, references = ["um", "a\tb c", "'-1 up"], ["", "a b\t c", "'-1 up"]
    frame = pd.DataFrame({"model": "m", "item_id": list("xyz"), "output": outputs})
    selection = jaxsel.Selection.start(frame, tmp_path / "s", metric="wer", normalise=False)
    selection.tell(dict(zip("xyz", ["<empty>", *references[1:]], strict=True)))
    assert selection.status().value.estimate == pytest.approx(jiwer.wer(references, outputs))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"poor": "x" * 1_000_000}, {}, "'s0': a text has 1,000,000 letters"),
        ({"poor": "[1, "}, {"metric": "set_f1"}, "is no list"),
        ({}, {"grade": (1, 5)}, "do not apply"),
        ({}, {"score": shared_words}, "and not both"),
    ],
)
def test_bad_input_is_named_and_leaves_no_file(tmp_path, change, options, message):
    frame = simulated(3).assign(**change)
    with pytest.raises(jaxsel.InputError, match=re.escape(message)):
        jaxsel.Selection.start(frame, tmp_path / "s", **{"metric": "cer"} | options)
    assert not list(tmp_path.iterdir())


@pytest.mark.heavy
@pytest.mark.parametrize("metric", ["wer", "token_f1"])
def test_bayes_picker_beats_uniform_and_its_stop_is_calibrated(metric):
    data = jaxsel.load(simulated(600), metric=metric)
    options = {"pool_size": 300, "tolerance": 0.5, "realisations": 40, "confirm": True}
    result = jaxsel.simulate(data, ["bayes_picker", "uniform"], **options)
    assert result.gaps("bayes_picker")[:, :20].mean() < result.gaps("uniform")[:, :20].mean()
    assert result.summary()[0]["stop_correct"] >= 0.93


@pytest.mark.heavy
def test_a_copied_wrong_output_does_not_fool_the_confirmation():
    assert 0 < wrong_confirmations(next(iter(traps().values())), "wer", runs=1000) <= 0.05
