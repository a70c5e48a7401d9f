"""Files of other tools that look like predictions or labels, and mean something else."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxsel
from jaxsel.errors import InputError
from jaxsel.formats.tables.files import write_delimited
from tests.helpers import write_rows

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
LOGS = Path(__file__).parent / "logs"
PREDICTIONS = pd.DataFrame({"item_id": list("pqrs"), "a": ["cat"] * 4, "b": ["cat", "dog"] * 2})


@pytest.fixture(autouse=True)
def no_forecasts(monkeypatch):
    """These tests are about what is stored, and a forecast takes seconds to compile."""
    monkeypatch.setattr(jaxsel.Selection, "status", lambda self, **_: None)


@pytest.fixture
def selection(tmp_path):
    return jaxsel.Selection.start(PREDICTIONS, tmp_path / "pick")


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_prodigys_rejection_is_the_other_of_two_classes(selection, write, tmp_path):
    answers = zip("pqr", ["accept", "reject", "ignore"], strict=True)
    tasks = ({"item_id": i, "label": "cat", "answer": a, "_task_hash": 1} for i, a in answers)
    file = write("a.jsonl", lines(tasks))
    assert selection.tell(file).skipped == ["r"]
    assert selection.labels() == {"p": "cat", "q": "dog"}
    of_three = jaxsel.Selection.start(PREDICTIONS, tmp_path / "three", classes=["eel"])
    assert "only reject a class" in of_three.tell(file).notes[0]
    assert of_three.labels() == {"p": "cat"}


def test_prodigys_choices_count_only_if_the_task_was_accepted(selection, write):
    answers = zip("pq", ["accept", "reject"], strict=True)
    tasks = ({"item_id": i, "accept": ["dog"], "answer": a, "_task_hash": 1} for i, a in answers)
    selection.tell(write("a.jsonl", lines(tasks)))
    assert selection.labels() == {"p": "dog"}


def test_a_column_that_only_looks_like_prodigys_turns_no_label(selection, write):
    with pytest.raises(InputError, match="may accept or reject each label"):
        selection.tell(write("a.csv", "item_id,answer,label\np,reject,cat\n"))
    selection.tell(write("b.csv", "ticket,item_id,answer,label\n,p,reject,cat\n"))
    assert selection.labels() == {"p": "cat"}


def test_work_that_mturk_rejected_does_not_count_even_if_it_was_told_before(selection, tmp_path):
    def batch(status, reason):
        work = [("p", "W1", "dog", "Approved", ""), ("q", "W1", "dog", "Approved", "")]
        work += [(item, "W2", "cat", status, "") for item in "pqr"] + [
            ("s", "W3", "cat", "Submitted", reason)
        ]
        headings = "Input.item_id", "WorkerId", "Answer.label", "AssignmentStatus", "Reject"
        return write_rows(
            tmp_path / "b.csv", [dict(zip(headings, row, strict=True)) for row in work]
        )

    assert selection.tell(batch("Submitted", "")).disputed == ["p", "q"]
    for _ in range(2):
        selection.tell(batch("Rejected", "Too quick"))
        assert selection.labels() == {"p": "dog", "q": "dog"}


@pytest.mark.parametrize(("at_once", "ignore"), [(True, ()), (True, ["retrieved"]), (False, ())])
def test_a_missing_score_is_not_copied_from_another_context(tmp_path, ignore, at_once):
    def file(name, context, score):
        row = {"item_id": "q", "retrieved": context, "response": "At nine.", "score": score}
        return write_rows(tmp_path / f"{name}.csv", [row | {"model": name}])

    files = [file("strong", "It opens at nine.", 1), file("weak", "No dogs.", "")]
    first = jaxsel.load(files if at_once else files[0], grade=(0, 1), ignore=ignore)
    selection = jaxsel.Selection.start(first, tmp_path / "pick")
    if not at_once:
        selection.add(files[1])
    assert selection.grades() == [("q", "strong", 1, "")]


def test_an_added_output_keeps_its_own_score_beside_an_equal_text(tmp_path):
    def scored(model, score):
        return {"outputs": [["Yes."]], "scores": [[score]], "model_names": [model], "scale": (0, 1)}

    selection = jaxsel.Selection.start(scored("a", 0), tmp_path / "pick")
    selection.add(scored("b", 1))
    assert selection.grades() == [("0", "a", 0, ""), ("0", "b", 1, "")]


@pytest.fixture
def inspect_run(write):
    """Writes one of Inspect's own logs again, with some changes."""
    pytest.importorskip("inspect_ai")

    def run(name, edit=lambda sample: None, **spec):
        log = json.loads(next(LOGS.glob("inspect/plain/*.json")).read_text())
        log["eval"] |= spec
        for sample in log["samples"]:
            edit(sample)
        return write(f"logs/{name}.json", json.dumps(log)).parent

    return run


@pytest.mark.parametrize("tasks", [("quiz", "quiz"), ("quiz_terse", "quiz_kind")])
def test_inspects_runs_of_two_prompts_are_two_candidates(inspect_run, tasks):
    def wrong(sample):
        sample["scores"]["match"]["value"] = "I"

    inspect_run("1", wrong, task=tasks[0], task_args={"prompt": "terse", "shots": 0})
    folder = inspect_run("2", task=tasks[1], task_args={"prompt": "kind", "shots": 0})
    found = jaxsel.load(folder, grade=(0, 1))
    assert (found.model_names, found.scores.tolist()) == (("terse", "kind"), [[0, 1]] * 3)


def test_inspects_tasks_on_other_samples_stay_apart(inspect_run):
    def other(sample):
        sample["input"], sample["target"] = "Another question?", "No"

    inspect_run("1")
    found = jaxsel.load(inspect_run("2", other, task="exam"), grade=(0, 1))
    assert (found.num_items, found.model_names) == (6, ("mockllm/large",))


def test_inspects_shuffled_choices_are_mapped_back(inspect_run):
    def choosing(choices, said):
        def edit(sample):
            sample["choices"], sample["target"] = choices, "ABC"[choices.index("Paris")]
            sample["output"]["completion"] = f"A guess.\nANSWER: {'ABC'[choices.index(said)]}"
            sample["scores"]["match"]["value"] = "C" if said == "Paris" else "I"

        return edit

    inspect_run("1", choosing(["Paris", "Lyon", "Nice"], "Paris"), model="mockllm/a")
    inspect_run("2", choosing(["Nice", "Paris", "Lyon"], "Nice"), model="mockllm/b")
    folder = inspect_run("3", choosing(["Lyon", "Nice", "Paris"], "Paris"), model="mockllm/c")
    found = jaxsel.load(folder, grade=(0, 1))
    assert [text[-1] for text in found.outputs[0]] == ["A", "C", "A"]
    assert (found.details["target"][0], found.predictions[0].tolist()) == ("A", [0, 1, 0])


@pytest.mark.parametrize("grade", [None, (0, 1)])
def test_the_harnesss_logs_of_other_documents_are_refused(tmp_path, grade):
    for model in ("large", "small"):
        (tmp_path / model).mkdir()
        file = Path(
            shutil.copy(next(LOGS.glob(f"lm_eval/{model}/samples_choose*")), tmp_path / model)
        )
    assert jaxsel.load(tmp_path, grade=grade).num_items == 3
    records = list(map(json.loads, file.read_text().splitlines()))
    file.write_text(lines([records[0] | {"doc_hash": "another"}, *records[1:]]))
    with pytest.raises(InputError, match="different documents as number 0"):
        jaxsel.load(tmp_path, grade=grade)


@pytest.mark.parametrize("heading", ["passed", "Is Correct"])
@pytest.mark.parametrize("form", ["long", "files", "wide"])
def test_a_column_of_outcomes_is_no_prediction(tmp_path, heading, form):
    long = pd.DataFrame({"item_id": [1, 2, 3] * 2, "model": list("aaabbb")})
    source = long.assign(**{heading: [True, True, False, False, True, False]})
    if form == "wide":
        source = source.pivot(index="item_id", columns="model", values=heading).add_suffix(
            "_passed"
        )
    elif form == "files":
        for model, part in source.groupby("model"):
            part.drop(columns="model").to_csv(tmp_path / f"{model}.csv", index=False)
        source = tmp_path
    with pytest.raises(InputError, match="add --grade 0:1"):
        jaxsel.load(source)
    found = jaxsel.load(source, grade=(0, 1))
    assert (found.model_names, found.scores.T.tolist()) == (("a", "b"), [[1, 1, 0], [0, 1, 0]])


@pytest.mark.parametrize("heading", ["success", "correct"])
def test_beside_outputs_an_outcome_is_no_grade_until_it_is_named(heading):
    table = pd.DataFrame({"item_id": 1, "model": list("ab"), "output": list("xy"), heading: True})
    found = jaxsel.load(table, grade=(0, 1))
    assert np.isnan(found.scores).all()
    assert "name it with --label-column" in found.notes[0]
    assert jaxsel.load(table, grade=(0, 1), label_column=heading).scores.tolist() == [[1, 1]]


def test_a_score_goes_before_an_outcome():
    table = pd.DataFrame({"a_score": [0.25], "a_passed": True, "b_correct": 1, "b_score": 0.5})
    found = jaxsel.load(table, grade=(0, 1))
    assert (found.model_names, found.scores.tolist()) == (("a", "b"), [[0.25, 0.5]])


@pytest.mark.parametrize("grade", [None, (0, 1)])
@pytest.mark.parametrize("names", [("single_pass", "two_pass"), ("gpt_self", "gpt_self_correct")])
def test_a_models_name_may_end_like_an_outcome(names, grade):
    table = pd.DataFrame([[0, 1], [1, 1], [0, 0]], columns=names)
    assert jaxsel.load(table, grade=grade).model_names == names


def test_two_sides_need_not_be_votes(tmp_path):
    said = ["cat", "dog"] * 3
    pairs = pd.DataFrame({"left": list("uvwxyz"), "right": list("vwxyzu"), "label": said})
    assert jaxsel.load(pairs.assign(a=said, b=said), ignore=["left", "right"]).num_models == 2
    table = pd.DataFrame({"item_id": list("uvwxyz"), "model_a": said, "label": said})
    assert jaxsel.load(table.assign(model_b=list(map(str.upper, said)))).num_classes == 2
    numbered, names = table.assign(model_b=["L0", "L1"] * 3), {"L0": "cat", "L1": "dog"}
    assert jaxsel.load(numbered, class_map={"model_b": names}).num_classes == 2
    selection = jaxsel.Selection.start(table.assign(model_b=said), tmp_path / "pick")
    selection.add(table.assign(item_id=list("abcdef"), model_b=said[::-1]))
    assert len(selection.labels()) == 12


@pytest.mark.parametrize("winners", [list("xzzyxz"), ["model_a", "model_b", "tie"] * 2])
def test_a_log_of_votes_is_refused(winners):
    votes = pd.DataFrame({"model_a": list("xyzxyz"), "model_b": list("yzxyxy"), "label": winners})
    with pytest.raises(InputError, match="a log of votes"):
        jaxsel.load(votes)
    assert jaxsel.load(votes.assign(model_b=list("xzxyxy"), label=list("xyzxyz"))).num_models == 2


def test_an_unknown_array_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", predictions=np.eye(2, dtype=int), y_true=[0, 1])
    with pytest.warns(UserWarning, match="Not read from a.npz: 'y_true'"):
        jaxsel.load(tmp_path / "a.npz")


@pytest.mark.parametrize("as_saved", [lambda said: said, lambda said: np.eye(3)[said] * 0.7 + 0.1])
def test_an_npy_file_for_each_model(tmp_path, as_saved):
    said = {"large": np.array([0, 1, 2, 2]), "small": np.array([0, 1, 1, 0])}
    for model, classes in said.items():
        np.save(tmp_path / f"{model}.npy", as_saved(classes))
    np.save(tmp_path / "labels.npy", [0, 1, 2, 0])
    for source in (tmp_path, sorted(tmp_path.iterdir())):
        found = jaxsel.load(source)
        assert dict(zip(found.model_names, found.predictions.T.tolist(), strict=True)) == {
            model: classes.tolist() for model, classes in said.items()
        }
        assert found.labels.tolist() == [0, 1, 2, 0]
    (tmp_path / "labels.npy").rename(tmp_path / "y_true.npy")
    with pytest.raises(InputError, match="may hold true labels"):
        jaxsel.load(tmp_path)


def test_npy_files_of_one_name_with_signs_as_classes(tmp_path):
    files = {"a/said": [1, -1, -1], "b/said": [1, 1, -1], "labels": [1, -1, 1]}
    for name, signs in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, signs)
    found = jaxsel.load(sorted(tmp_path.rglob("*.npy")))
    assert (found.model_names, found.class_names) == (("a", "b"), ("-1", "1"))
    assert found.labels.tolist() == [1, 0, 1]


@pytest.mark.parametrize("name", ["test_labels", "val_labels", "indices", "dates"])
def test_an_npy_file_about_the_items_is_no_model(tmp_path, name):
    np.save(tmp_path / "a.npy", [0.0, 1.0])
    np.save(tmp_path / name, np.array([0, 1], "datetime64[D]" if name == "dates" else int))
    with pytest.raises(InputError, match=f"{name}.npy"):
        jaxsel.load(tmp_path)


def test_tables_beside_a_trainers_files_are_read(write, tmp_path):
    for name in ("a.csv", "b.csv", "training_args.bin"):
        write(name, "id,prediction\np,no\nq,yes\n")
    assert jaxsel.load(tmp_path).model_names == ("a", "b")


def test_the_folders_of_hugging_faces_trainer(write, tmp_path):
    for model, second in (("bert", "yes"), ("roberta", "no")):
        write(
            f"runs/{model}/predict_results_rte.txt",
            f"index\tprediction\n0\tno\n1\t{second}\n2\tyes\n",
        )
        for other in ("vocab.txt", "config.json", "training_args.bin", "checkpoint-9/vocab.txt"):
            write(f"runs/{model}/{other}", "[PAD]\n")
    for source in (tmp_path / "runs", sorted((tmp_path / "runs").iterdir())):
        found = jaxsel.load(source)
        assert found.model_names == ("bert", "roberta")
        assert found.predictions.T.tolist() == [[0, 1, 1], [0, 0, 1]]
    write("runs/other/predictions.csv", "prediction\nno\nno\nno\n")
    assert "Not read: 'other'" in " ".join(jaxsel.load(tmp_path / "runs").notes)
    (tmp_path / "runs/bert/predict_results_rte.txt").unlink()
    with pytest.raises(InputError, match=r"bert is a folder of .* --do_predict"):
        jaxsel.load(tmp_path / "runs")


def test_a_long_cell_is_read_and_the_csv_modules_limit_stays(write):
    limit = csv.field_size_limit()
    found = jaxsel.load(write("a.csv", f"text,a,b\n{'x' * (limit + 1)},0,1\ny,1,1\n"))
    assert (len(found.details["text"][0]), csv.field_size_limit()) == (limit + 1, limit)


def test_a_lone_carriage_return_starts_no_row(tmp_path):
    write_delimited(tmp_path / "a.csv", rows := [["id", "text"], ["1", "one\r=1+1"]])
    with (tmp_path / "a.csv").open(newline="") as file:
        assert list(csv.reader(file)) == rows
