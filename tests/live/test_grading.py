import json
from collections import Counter

import numpy as np
import pytest

import jaxsel
from tests.helpers import command, rows, simulated_scores, write_rows

SCORES = 1 + simulated_scores(items=60, models=4, levels=4)
MODELS = ["zeta", "<b>bold</b>", "gamma", "alpha"]


def text(item, model):
    """Two models give the same output if they have one grade and the same parity."""
    return f"=worth {SCORES[item, model]:g} <i>{model % 2}</i>"


def grade_of(output):
    return output.split()[1]


@pytest.fixture
def pick(tmp_path):
    cells = list(np.ndindex(SCORES.shape))
    outputs = [{"item_id": f"q#{i}", "model": MODELS[k], "output": text(i, k)} for i, k in cells]
    prompts = [{"item_id": f"q#{i}", "input": f"Prompt {i}"} for i in range(60)]
    files = write_rows(tmp_path / "o.csv", outputs), write_rows(tmp_path / "p.csv", prompts)
    command(
        "start", files[0], "--grade", "1:5", "--items", files[1], "--into", tmp_path / "p.jaxsel"
    )
    return tmp_path / "p.jaxsel"


def test_people_grade_blind_up_to_a_confirmation_and_a_report(pick, tmp_path):
    selection, seen, batch = jaxsel.Selection(pick), [], tmp_path / "batch.csv"
    while (status := selection.status()).level == "estimate":
        if status.can_stop:
            command("confirm", pick)
        command("ask", pick, "-n", 20, "--out", batch, "--force")
        assert not any(model in batch.read_text() for model in MODELS)
        asked = rows(batch)
        inputs = [row["input"] for row in asked]
        assert inputs == sorted(inputs, key=inputs.index)  # one item's outputs are together
        seen += [(row["input"], row["output"]) for row in asked]
        write_rows(batch, [row | {"grade": grade_of(row["output"])} for row in asked])
        command("tell", pick, batch)
    assert (status.best, status.level) == ("zeta", "confirmed")
    assert len(seen) == len(set(seen)) == status.labels < status.outputs < SCORES.size

    command("export", pick, "--out", tmp_path / "grades.csv")
    exported = rows(tmp_path / "grades.csv")
    assert len(exported) > len(seen)
    for row in exported:
        assert float(row["grade"]) == SCORES[int(row["item_id"][2:]), MODELS.index(row["model"])]
    command("report", pick, "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
    assert "<b>bold" not in page


def test_an_outputs_place_does_not_betray_its_model(tmp_path):
    arrays = {"outputs": np.tile(MODELS, (200, 1)), "model_names": MODELS}
    selection = jaxsel.Selection.start(
        arrays, tmp_path / "p.jaxsel", grade=(0, 1), strategy="uniform"
    )
    places = Counter((n % 4, q.details["output"]) for n, q in enumerate(selection.ask(800)))
    assert len(places) == 16
    assert 30 <= min(places.values()) <= max(places.values()) <= 70


def test_bad_grades_are_refused_and_good_ones_taken_in_the_terminal_and_from_a_tool(pick, tmp_path):
    selection = jaxsel.Selection(pick)
    for answers, message in [
        ({selection.ask()[0].item_id: 6}, "no number from 1 to 5"),
        ({"q#1": 3}, "is a whole item"),
        ({"q#1#0": 3}, "no output has"),
    ]:
        with pytest.raises(jaxsel.InputError, match=message):
            selection.tell(answers)
    assert "from 1 (worst) to 5" in command("label", pick, typed="n\n4\n0\n2,5\n/s\n/q\n")
    assert sorted(selection.labels().values()) == ["2.5", "4"]

    command("ask", pick, "--pending", "--out", tmp_path / "tasks.json")
    assert 'name="grade"' in (tmp_path / "tasks.xml").read_text()
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    annotations = [{"result": [{"from_name": "grade", "value": {"number": 3}}]}]
    export = [task | {"annotations": annotations} for task in tasks]
    (tmp_path / "export.json").write_text(json.dumps(export))
    assert len(selection.tell(tmp_path / "export.json").stored) == len(tasks) == 6


def test_known_scores_count_and_all_of_them_are_certain(tmp_path):
    arrays = {"scores": SCORES, "model_names": MODELS, "scale": (1, 5)}
    status = jaxsel.Selection.start(arrays, tmp_path / "p.jaxsel", tolerance=0).status()
    assert (status.best, status.level, status.labels) == ("zeta", "certain", SCORES.size)
    means = {model.name: model.mean_grade for model in status.models}
    assert means == pytest.approx(dict(zip(MODELS, SCORES.mean(axis=0), strict=True)))
    with pytest.raises(jaxsel.InputError, match="must know its budget"):
        jaxsel.Selection.start(arrays, tmp_path / "q.jaxsel", strategy="successive_rejects")


@pytest.mark.slow
def test_withheld_wins_of_a_rival_do_not_confirm_a_worse_model(pick):
    selection = jaxsel.Selection(pick)
    selection.confirm("gamma")
    while questions := selection.ask(40):
        grades = {q.item_id: grade_of(q.details["output"]) for q in questions}
        selection.tell({key: None if grade == "5" else grade for key, grade in grades.items()})
        assert selection.status().confirmation.state != "confirmed"
    assert selection.status().skipped > 20
