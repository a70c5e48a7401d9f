import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from scipy.stats import rankdata

import jaxsel
from jaxsel.engine.results.comparisons import Measure
from jaxsel.report.simulation import estimates
from jaxsel.report.simulation.folder import write_result
from jaxsel.report.simulation.league import league
from jaxsel.report.simulation.markup import as_markdown, as_tex
from tests import made_up
from tests.helpers import command, rows

LABELS = np.arange(1, 101)
HOSTILE = [r"[a]_b&c%d$e$\f|g<i>", r"*#1{~^}--`x`", r"\input{/no/file}", 'é"猫"']
REACH = Measure.named("labels_to_90")


def store(folder, result, **settings):
    folder.mkdir()
    write_result(folder, result, plots=False)
    config = {"seed": result.protocol.seed, "strategies": dict.fromkeys(result.runs, 0)} | settings
    (folder / "run.json").write_text(json.dumps({"format": 1, "config": config, "dataset": {}}))


def hostile_table():
    settles = dict.fromkeys(HOSTILE, LABELS)
    return league({name: made_up.result(settles) for name in HOSTILE}, REACH)


def compiled(folder, table):
    """The text of the PDF that LaTeX makes of the table."""
    if not shutil.which("pdflatex") or not shutil.which("pdftotext"):
        pytest.skip("needs pdflatex and pdftotext")
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (folder / "paper.tex").write_text(f"{preamble}\n{table}\\end{{document}}", encoding="utf-8")
    latex = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(latex, cwd=folder, capture_output=True, input=b"", check=False)
    assert done.returncode == 0, done.stdout
    return subprocess.check_output(["pdftotext", "-layout", "paper.pdf", "-"], cwd=folder).decode()


def test_seeds_are_pooled_once_and_other_settings_kept_apart(tmp_path):
    early, late = LABELS[:50], LABELS[50:]
    runs = [
        ("random", early, 0, 1),
        ("random", late, 1, 1),
        ("random", late, 1, 1),  # the same pools again
        ("amc", early // 2, 0, 1),
        ("amc", late // 2, 1, 1),
        ("random", late, 0, 5),
    ]
    for number, (name, settles, seed, batch) in enumerate(runs):
        store(tmp_path / str(number), made_up.result({name: settles}, seed=seed), batch=batch)
    printed = command("gather", tmp_path, "--table", "md", "--measure", "labels_to_50")

    pooled = rows(tmp_path / "gathered_summary.csv")
    assert [[row[k] for k in ("collection", "realisations", "labels_to_90")] for row in pooled] == [
        ["made up batch=1", "100", "90"],
        ["made up batch=1", "100", "45"],
        ["made up batch=5", "50", "95"],
    ]
    assert rows(tmp_path / "gathered_paired.csv")[0]["difference"] == "-45"
    assert printed.startswith((tmp_path / "gathered.md").read_text())
    assert "| made up batch=1 | 50 | **25** |\n| made up batch=5 | **75** | – |" in printed
    assert len(rows(tmp_path / "gathered.csv")) == len(runs)


def test_the_best_and_those_not_significantly_worse_are_marked_and_ranked():
    near, never = np.random.default_rng(0).permutation(LABELS // 2 + 1), 9 * LABELS
    fields = [(LABELS // 2, near, LABELS), (never, LABELS, never), (never, never, never)]
    results = {
        str(number): made_up.result(dict(zip("abc", field, strict=True)))
        for number, field in enumerate(fields)
    }
    table = league(results, REACH)
    assert [[tuple(cell) for cell in cells] for _, cells in table.rows] == [
        [("45", True, False), ("46", False, True), ("90", False, False)],
        [(">100", False, False), ("90", True, False), (">100", False, False)],
        [(">100", False, False)] * 3,
    ]
    ranks = rankdata(np.quantile(fields, 0.9, axis=2), axis=1).mean(axis=0)
    assert [cell.text for cell in table.ranks] == [f"{rank:.2f}" for rank in ranks]


def test_the_overview_owns_up_to_never_and_to_the_best_of_a_grid():
    settles = {"random": 9 * LABELS, "model_picker": np.stack([LABELS, LABELS // 2], axis=1)}
    result = made_up.result(settles, grids={"model_picker": made_up.epsilons(0.4, 0.45)})
    found = estimates.estimates(jaxsel.Sweep([], [], []), {"made up": result})
    figure = estimates.plot(found, [result])
    (axes,) = figure.axes
    assert [name.get_text() for name in axes.get_yticklabels()] == [
        "Random",
        "Model Picker ε=0.45 *",
    ]
    assert "* is the best of a grid on these same pools" in " ".join(figure.get_supxlabel().split())
    never, (bar, point) = axes.get_xticklabels()[-1], axes.lines[:2]
    assert (never.get_text(), never.get_position()[0]) == ("never", point.get_xdata()[0])
    assert (bar.get_linestyle(), point.get_marker()) == (":", ">")


def test_names_stay_text_in_markdown():
    html = MarkdownIt().enable("table").render(as_markdown(hostile_table()))
    page = ElementTree.fromstring(f"<page>{html}</page>")
    assert [cell.text for cell in page.iterfind(".//th")][1:] == HOSTILE
    assert [cell.text for cell in page.iterfind(".//td[1]")][:-1] == HOSTILE


def test_names_stay_text_in_latex(tmp_path):
    # LaTeX draws an underscore as a rule, and sets ~ and ^ as accents.
    text = "".join(compiled(tmp_path, as_tex(hostile_table())).split())
    for part in (r"[a]b&c%d$e$\f|g<i>", "*#1{", "}--", r"\input{/no/file}", '"U+732B"'):
        assert text.count(part) == 2, text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--table", "latex"], "Did you mean 'tex'"),
        (["--table", "md", "--measure", "regret"], "is no measure"),
        (["--table", "md", "--measure", "stop_labels"], "no strategy here has a belief"),
        (["--measure", "regret_5"], "Add --table"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(tmp_path, options, message):
    store(tmp_path / "0", made_up.result({"random": LABELS}))
    assert message in command("gather", tmp_path, *options, status=2)
    assert [file.name for file in tmp_path.iterdir()] == ["0"]
