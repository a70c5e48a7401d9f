"""Preferences, from a table of outputs to a confirmed model. All votes are simulated."""

import asyncio
import itertools
import random
import types
from collections import Counter

import choix
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import jaxsel
from experiments.preferences import TRAPS
from jaxsel.kinds.preferences.strengths import bradley_terry
from jaxsel.kinds.preferences.tally import Pairs, Tally
from jaxsel.strategies.duels import divergences
from tests.helpers import command, rows, write_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*name no item of the pool")
SKILLS = {"fair": 0.0, "good": 1.5, "poor": -1.5}
QUIET = {"progress": False, "tolerance": 2}


def outputs(size=150):
    """An output says how good it is. Every tenth of `poor` is that of `fair`."""
    rng = np.random.default_rng(0)
    texts = {m: [f"worth {s + rng.normal():.4f}" for _ in range(size)] for m, s in SKILLS.items()}
    texts["poor"][::10] = texts["fair"][::10]
    return pd.DataFrame({"item_id": [f"q{n}" for n in range(size)]} | texts)


def better(sides):
    lead = float(sides["left"].split()[-1]) - float(sides["right"].split()[-1])
    return "tie" if abs(lead) < 0.1 else "left" if lead > 0 else "right"


def by_skill(first, second, item):
    return random.Random(f"{first} {second} {item}").random() < 1 / (1 + np.exp(second - first))


def counts(size=5, seed=0):
    rng = np.random.default_rng(seed)
    skills = rng.normal(0, 0.4, size)
    return rng.binomial(200, 1 / (1 + np.exp(skills - skills[:, None]))) * (1 - np.eye(size))


def test_from_a_table_to_a_confirmed_model_and_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = outputs()
    frame.to_csv("outputs.csv", index=False)
    command("start", "outputs.csv", "--prefer", "--tolerance", 2, "--into", "pick")
    author, on_left = {text: m for m in SKILLS for text in frame[m]}, []

    def vote_until_it_stops():
        while not (status := jaxsel.Selection("pick").status(overturn=False)).can_stop:
            command("ask", "pick", "-n", 40, "--out", batch := f"{status.labels}.csv")
            asked = rows(tmp_path / batch)
            assert all(row["left"] != row["right"] for row in asked)
            assert not any(name in str(asked) for name in SKILLS)
            on_left.extend(author[row["left"]] == "good" for row in asked)
            write_rows(tmp_path / batch, [row | {"better": better(row).upper()} for row in asked])
            command("tell", "pick", batch)
        return status

    assert vote_until_it_stops().best == "good"
    command("confirm", "pick")
    status = vote_until_it_stops()
    assert (status.best, status.level, status.gate) == ("good", "confirmed", "passed")
    assert 0.3 < np.mean(on_left) < 0.6
    command("report", "pick", "--out", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Head to head" in page and "Bradley–Terry" in page

    command("export", "pick", "--out", "votes.csv")
    command("start", "outputs.csv", "--prefer", "--labels", "votes.csv", "--into", "again")
    again = jaxsel.Selection("again")
    assert again.labels() == jaxsel.Selection("pick").labels()


@pytest.mark.parametrize(
    "spelling",
    [
        lambda a, b, side: {"winner": {"left": "model_a", "right": "model_b"}.get(side, "tie")},
        lambda a, b, side: {"Winner": {"left": a, "right": b}.get(side, "tie (bothbad)")},
        lambda a, b, side: {
            f"winner_{name}": int(side == meant)
            for name, meant in [("model_a", "left"), ("model_b", "right"), ("tie", "tie")]
        },
    ],
)
def test_an_arenas_votes_give_choixs_strengths(tmp_path, spelling):
    rng, wins, records = random.Random(0), np.zeros((3, 3)), []
    for n in range(300):
        (i, a), (j, b) = rng.sample(list(enumerate(SKILLS)), 2)
        share = 0.5 if n % 7 == 0 else float(by_skill(SKILLS[a], SKILLS[b], n))
        wins[[i, j], [j, i]] += share, 1 - share
        side = {1: "left", 0.5: "tie", 0: "right"}[share]
        records.append({"model_a": a, "model_b": b} | spelling(a, b, side))
    table = write_rows(tmp_path / "arena.csv", records)
    selection = jaxsel.Selection.start(outputs(), tmp_path / "pick", prefer=True, labels=table)
    selection.tell(table)  # which counts once
    status, expected = selection.status(overturn=False), choix.ilsr_pairwise_dense(wins)
    found = {model.name: model.strength for model in status.models}
    np.testing.assert_allclose([found[name] for name in SKILLS], expected, atol=0.01)
    assert (status.best, status.can_stop, status.position_bias) == ("good", True, None)


def test_strengths_are_choixs_and_their_intervals_cover():
    wins = counts(12)
    np.testing.assert_allclose(bradley_terry(wins)[0], choix.ilsr_pairwise_dense(wins), atol=1e-4)
    rng, skills = np.random.default_rng(0), np.linspace(-1, 1, 4)
    chances = 1 / (1 + np.exp(skills - skills[:, None]))
    upper = [np.triu(rng.binomial(60, chances), 1) for _ in range(300)]
    fits = [bradley_terry(each + np.tril(60 - each.T, -1)) for each in upper]
    assert 0.92 < np.mean([abs(found - skills) < 1.96 * errors for found, errors in fits]) < 0.98


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"model_a": "good", "model_b": "pooor", "winner": "tie"}, "pooor"),
        ({"model_a": "good", "model_b": "poor", "winner": "fair"}, "neither model"),
    ],
)
def test_a_bad_vote_is_named_and_stores_nothing(tmp_path, row, message):
    selection = jaxsel.Selection.start(outputs(9), tmp_path / "pick", prefer=True)
    fine = {"question_id": "q1", "model_a": "good", "model_b": "poor", "winner": "model_a"}
    with pytest.raises(jaxsel.InputError, match=message):
        selection.tell(write_rows(tmp_path / "votes.csv", [fine, fine | row]))
    assert not selection.labels()


def arena(tmp_path, name, votes, **columns):
    """Each vote is the left model, the right one and the winner."""
    header = "model_a", "model_b", "winner"
    return write_rows(tmp_path / name, [dict(zip(header, v, strict=True)) | columns for v in votes])


def test_an_arenas_table_without_any_winner_is_refused(tmp_path):
    selection = jaxsel.Selection.start(outputs(9), tmp_path / "pick", prefer=True)
    with pytest.raises(jaxsel.InputError, match="no row has a winner"):
        selection.tell(arena(tmp_path, "votes.csv", [("good", "poor", "")]))


def test_an_arenas_tables_add_up_and_each_vote_counts_once(tmp_path):
    selection = jaxsel.Selection.start(outputs(9), tmp_path / "pick", prefer=True)
    votes = [("good", "poor", "good"), ("poor", "good", "tie")]

    def total_after(table):
        selection.tell(table)
        command("export", selection.path, "--out", tmp_path / "all.csv", "--force")
        return len(rows(tmp_path / "all.csv"))

    assert total_after(arena(tmp_path, "log.csv", votes, voter="Ann")) == 2
    assert total_after(arena(tmp_path, "log.csv", 2 * votes, voter="Ann")) == 4  # it has grown
    assert total_after(arena(tmp_path, "log.csv", votes[::-1], voter="Bo")) == 6  # another day's
    assert total_after(tmp_path / "all.csv") == 6
    assert "4 answers of Ann" in " ".join(selection.drop(people=["ann"]))
    assert total_after(tmp_path / "log.csv") == 2


@pytest.mark.parametrize(
    ("votes", "expected"),
    [
        ([("b", "a", "a"), ("c", "a", "c")], ["right", "left"]),
        ([("b", "c", "a"), ("c", "a", "b")], ["left", "right"]),
        ([("b", "c", "a"), ("c", "a", "c")], "one of the two ways"),
    ],
)
def test_a_files_winners_are_all_names_or_all_sides(tmp_path, votes, expected):
    frame = outputs(9).rename(columns=dict(zip(SKILLS, "abc", strict=True)))
    selection = jaxsel.Selection.start(frame, tmp_path / "pick", prefer=True)
    if isinstance(expected, str):
        with pytest.raises(jaxsel.InputError, match=expected):
            selection.tell(arena(tmp_path, "votes.csv", votes, item_id="q1"))
    else:
        selection.tell(arena(tmp_path, "votes.csv", votes, item_id="q1"))
        assert list(selection.labels().values()) == expected


@pytest.mark.parametrize("fault", ["always on the left", "repeats sorted by winner"])
def test_a_tables_order_confirms_nothing(tmp_path, fault):
    """A judge that favours the left gives the first, and two equal models give the second."""
    frame = outputs(400).drop(columns="poor")
    selection = jaxsel.Selection.start(frame, tmp_path / "pick", prefer=True, tolerance=0)
    selection.confirm("fair")
    votes = [("fair", "good", "fair")]
    if fault == "repeats sorted by winner":
        votes = [
            (*two, won)
            for won in ("fair", "good")
            for two in itertools.permutations(frame.columns[1:])
        ]
    table = pd.DataFrame(votes, columns=["model_a", "model_b", "winner"])
    notes = selection.tell(table.merge(frame[["item_id"]], how="cross")).notes
    assert ("are not random" in str(notes)) == (fault == "always on the left")
    assert selection.status(overturn=False).gate == "undecided"


def test_models_with_the_same_outputs_tie_for_certain(tmp_path):
    frame = outputs(9)[["item_id", "good"]].assign(copy=lambda each: each.good)
    status = jaxsel.Selection.start(frame, tmp_path / "pick", prefer=True).status()
    assert (status.level, status.can_stop, status.labels) == ("certain", True, 0)


def test_votes_that_a_pair_only_shares_count_as_a_sample_of_those_items():
    """Model 2 copies model 1 on a tenth of the items, and all the votes on 0 and 2 are of those."""
    firsts = np.tile(np.arange(3), (1000, 1))
    firsts[:100, 2] = 1
    pool = types.SimpleNamespace(predictions=firsts, shares_outputs=True, tally=None)
    pairs = jax.tree.map(jnp.asarray, Pairs.of(pool))
    tally = Tally.of(pairs)
    for row in range(30):
        tally = tally.with_vote(pairs, jnp.int32(9 * row + 1), jnp.float32(1))
    fair = tally.balanced(pairs)
    assert tally.wins[0, 2] == 30 and fair.votes[0, 2] < 1


def test_a_duel_goes_on_after_an_edit_and_asks_nothing_twice(tmp_path):
    calls, path = Counter(), tmp_path / "duel"

    async def prefer(first, second, item):
        await asyncio.sleep(0)
        calls[frozenset([first, second]), item] += 1
        return jaxsel.Outcome(by_skill(first, second, item), cost=0.01)

    options = QUIET | {"workers": 4}
    early = jaxsel.duel(prefer, SKILLS, range(150), path, spend=0.1, **options)
    assert 0.1 - 1e-9 <= early.spent <= 0.14 and early.labels == calls.total()
    assert jaxsel.duel(prefer, SKILLS, range(150), path, **options).best == "good"
    edited = jaxsel.duel(prefer, SKILLS | {"good": -3.0}, range(150), path, confirm=True, **options)
    assert (edited.best, edited.level) == ("fair", "confirmed")
    assert max(calls.values()) == 1


def test_a_judge_that_favours_the_left_is_measured_and_decides_nothing(tmp_path):
    def prefer(first, second, item):
        return item % 5 < 2 or by_skill(first, second, item)

    status = jaxsel.duel(prefer, SKILLS, range(150), tmp_path / "duel", confirm=True, **QUIET)
    assert status.best == "good" and status.position_bias.low > 0.5
    assert status.position_bias.estimate == pytest.approx(0.4 + 0.6 / 2, abs=0.1)


def test_a_circle_is_named(tmp_path):
    beats = {"rock": "scissors", "scissors": "paper", "paper": "rock"}

    def prefer(first, second, item):
        return (beats[first] == second) == (item % 8 > 0)

    status = jaxsel.duel(prefer, list(beats), range(150), tmp_path / "duel", **QUIET)
    assert sorted(status.circle) == sorted(beats) and not status.can_stop
    assert all(beats[after] == name for name, after in itertools.pairwise(status.circle))
    assert "circle" in command("status", tmp_path / "duel")


def test_rmeds_index_is_the_papers():
    wins = counts()
    votes = wins + wins.T
    expected = [
        sum(votes[i, j] * entropy([won, wins[j, i]], [1, 1]) for j, won in row if won < wins[j, i])
        for i, row in enumerate(map(enumerate, wins))
    ]
    tally = Tally(jnp.asarray(wins), *jnp.zeros((3, 5, 5)))
    np.testing.assert_allclose(divergences(tally), expected, rtol=1e-3)


def test_bayes_duel_beats_the_baselines_and_its_gaps_are_deficits():
    wins = counts(8, seed=1)
    data = jaxsel.load({"wins": wins, "source": "simulated"})
    names = ["bayes_duel", "rmed", "uniform"]
    result = jaxsel.simulate(data, names, realisations=40, budget=400, tolerance=2)
    deficits = 100 * (wins / (wins + wins.T).clip(min=1) - 0.5).max(axis=0).clip(min=0)
    np.testing.assert_allclose(result.model_gaps[0], deficits - deficits.min(), atol=1e-4)
    ours, rmed, uniform = (result.gaps(name)[:, 100:].mean() for name in names)
    assert ours < rmed < uniform


@pytest.mark.parametrize("trap", TRAPS.values(), ids=TRAPS)
def test_misleading_votes_do_not_fool_the_confirmation(trap):
    assert trap.confirmations(0.999 * trap.deficit, runs=40) <= 0.05
    assert trap.confirmations(trap.deficit + 10, runs=5) > 0.5
