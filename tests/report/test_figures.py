import dataclasses
import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import jaxsel
from jaxsel.report.simulation import styles
from jaxsel.report.simulation.folder import write_figure
from jaxsel.strategies.registry import STRATEGIES
from tests import made_up

LABELS = np.arange(1, 51)
HOSTILE = r"_a$b$ & 5% \x|<i>"


def shown(figure):
    """The texts as they are set. Mathematics would come apart into single glyphs."""
    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(file, format="svg")
    texts = ElementTree.fromstring(file.getvalue()).iterfind(".//{*}text")
    return [text.text.strip() for text in texts]


def lines(axes):
    return dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))


def test_a_strategy_looks_the_same_whatever_else_runs():
    names = ["mine", "random", "amc", "vma", "bayes_picker"]
    many, few = (made_up.result(dict.fromkeys(some, LABELS)) for some in (names, names[2::-1]))
    left, right = jaxsel.plot([many, few], measure="success")["success"].axes
    assert list(lines(left)) == ["mine", "Random", "AMC", "VMA", "Bayes Picker"]
    assert len({line.get_color() for line in lines(left).values()}) == 5
    assert all(
        lines(left)[name].get_color() == line.get_color() for name, line in lines(right).items()
    )
    has_bands = [
        any("Poly" in type(part).__name__ for part in a.collections) for a in (left, right)
    ]
    assert has_bands == [False, True]
    assert not {styles.style(name).title for name in STRATEGIES} & set(STRATEGIES)


def test_names_that_pick_one_colour_are_told_apart():
    names = ["true labels", "fixed", "distribution"]
    assert len({styles.style(name).colour for name in names}) == 1
    axes = Figure().subplots()
    jaxsel.plot(made_up.result(dict.fromkeys(names, LABELS)), axes=axes)
    assert len({line.get_color() for line in lines(axes).values()}) == 3


def test_a_subset_goes_on_the_users_axes_with_its_names_as_text():
    result = made_up.result({"random": LABELS, HOSTILE: 2 * LABELS}, dataset=HOSTILE, metric="mae")
    figure = Figure()
    untouched, axes = figure.subplots(1, 2)
    drawn = jaxsel.plot(result, strategies=[HOSTILE], measure="gap", axes=axes, log=True)
    assert drawn == {"gap": figure}
    assert (untouched.has_data(), axes.get_xscale(), len(lines(axes))) == (False, "log", 1)
    assert "% of its loss" in axes.get_ylabel()
    assert shown(figure).count(HOSTILE) == 2


def test_a_line_goes_through_the_true_success():
    axes = Figure().subplots()
    jaxsel.plot(made_up.result({"random": 10 * LABELS}, budget=500), axes=axes)
    labels, success = lines(axes)["Random"].get_data()
    assert (labels[0], labels[-1]) == (1, 500)
    np.testing.assert_allclose(success, labels // 10 / 50)


def test_a_grid_shows_labels_against_epsilon_and_never_apart():
    settles = np.stack([LABELS, 2 * LABELS, 9 * LABELS], axis=1)
    grid = {"model_picker": made_up.epsilons(0.45, 0.4, 0.49)}
    figures = jaxsel.plot(made_up.result({"model_picker": settles}, grids=grid))
    assert "(best of 3 on these pools)" in next(iter(lines(figures["success"].axes[0])))
    axes = figures["model_picker_grid"].axes[0]
    np.testing.assert_equal(axes.lines[0].get_data(), [[0.4, 0.45, 0.49], [90, 45, np.nan]])
    never = axes.get_yticklabels()[-1]
    assert (never.get_text(), never.get_position()[1]) == ("never", axes.lines[1].get_ydata()[-1])


def test_a_check_shows_the_chosen_epsilon_though_the_fixed_one_did_better():
    grid = {"model_picker": made_up.epsilons(0.36, 0.43)}
    check = made_up.result({"model_picker": np.stack([2 * LABELS, LABELS], axis=1)}, grids=grid)
    (axes,) = jaxsel.plot(check.as_tuned("model_picker"), measure="success")["success"].axes
    assert list(lines(axes)) == [
        "Model Picker ε=0.36\n(chosen on other pools)",
        "Model Picker ε=0.43\n(fixed)",
    ]


def test_a_noisy_oracle_and_simulated_data_are_owned_up_to(tmp_path):
    result = made_up.result({"random": LABELS}, source="simulated")
    dataclasses.replace(result, is_noisy=True).save(tmp_path / "noisy.npz")
    noisy, axes = jaxsel.Result.load(tmp_path / "noisy.npz"), Figure().subplots()
    assert all("not real success" in f.get_supxlabel() for f in jaxsel.plot(noisy).values())
    jaxsel.plot({"mine": noisy}, axes=axes)
    assert " ".join(axes.get_title().split()) == "mine (simulated), against a noisy oracle"


def test_a_pdf_has_real_fonts_and_a_name_cannot_leave_its_folder(tmp_path):
    figure = Figure(figsize=(1, 1))
    figure.suptitle("ε")
    write_figure(tmp_path, "../a", figure, pdf=True)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["..%2Fa.pdf", "..%2Fa.png"]
    assert b"/FontFile2" in (tmp_path / "..%2Fa.pdf").read_bytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"strategies": ["rando"]}, "Did you mean 'random'"),
        ({"strategies": []}, "names none"),
        ({"measure": "gaps"}, "Did you mean 'gap'"),
        ({"axes": [None]}, "axes must be 1"),
        ({"result": "a folder"}, "Result.load"),
    ],
)
def test_a_mistake_is_named(settings, message):
    with pytest.raises(jaxsel.InputError, match=message):
        jaxsel.plot(**{"result": made_up.result({"random": LABELS})} | settings)
