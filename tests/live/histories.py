"""Random histories of a tiny simulated selection, each step checked against `naive`."""

import collections
import itertools
import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import jaxsel
from jaxsel.kinds.registry import METRICS
from jaxsel.live.answers.requests import cancelled, pick_ahead
from jaxsel.live.verdict.strategy import rebuilt
from jaxsel.report.selection import wording
from tests.helpers import write_rows
from tests.live import naive

ITEMS, MODELS = [f"i{n}" for n in range(5)], ["a", "b", "c", "d"]
PARTS = dict(zip(ITEMS, ["odd", "even", "odd", "even", "rare"], strict=True))
PRICES = {"a": 4, "b": 1, "c": 2, "d": 2}
CLASSES, SHIFT = ["cat", "dog", "eel"], 1.7e9
COSTS = {true: {s: 1 + 2 * (true == "eel") for s in CLASSES if s != true} for true in CLASSES}
CONFIDENCE = 1 - 1e-9  # so that a test which errs by chance is out of the question
KINDS = {
    "classes": ["accuracy", "macro_f1", "cost"],
    "scores": ["f1", "roc_auc", "balanced_accuracy", "log_loss"],
    "numbers": ["mae", "rmse"],
    "grades": ["grade"],
    "references": ["wer", "token_f1"],
}
SEEN = collections.Counter()
"""What the histories came across, which shows that the checks had something to check."""

choices, people = st.integers(0, 99), st.sampled_from([None, "Ann", "Bo", "Cy"])


def chosen(options, choice):
    return list(options)[choice % len(options)]


def world(kind, metric, rng):
    """Each model's output [N, K], the answers that may be given, and the options of `start`."""
    shape = len(ITEMS), len(MODELS)
    if kind == "classes":
        options = {"classes": CLASSES} | ({"costs": COSTS} if metric == "cost" else {})
        return rng.choice(CLASSES, shape), CLASSES, options
    if kind == "numbers":
        return SHIFT + rng.integers(8, size=shape) / 2, (SHIFT + np.arange(5)).tolist(), {}
    if kind == "references":
        return rng.choice([*naive.TEXTS, ""], shape), naive.TEXTS, {}
    if kind == "votes":
        return rng.choice(["one", "two", "three"], shape), list(naive.SIDES), {"prefer": True}
    if kind == "grades":
        return rng.choice(["one", "two", "three"], shape), [0.0, 1.0, 3.0, 4.0], {"grade": (0, 4)}
    options = {"classes": ["no", "yes"], "positive": "yes"}
    if metric == "roc_auc":
        return 10.5 + rng.integers(6, size=shape), ["no", "yes"], options
    scores = rng.choice([0.125, 0.375, 0.75], shape)
    scores[0] = 0.375  # F1 needs a predicted positive, and so this item is never dropped
    return scores, ["no", "yes"], options | {"threshold": naive.THRESHOLD}


class History(RuleBasedStateMachine):
    """A key is an item, or for grades an item and the text of an output."""

    kind, metrics = "classes", KINDS

    def __init__(self):
        super().__init__()
        self.folder, self.files = Path(tempfile.mkdtemp()), itertools.count()
        self.cases, self.asked = collections.defaultdict(naive.Case), []
        self.items, self.models, self.candidate = ITEMS[:3], MODELS[1:3], None
        self.against, self.each_slice, self.aside = None, False, set()

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(
        metric=choices,
        seed=choices,
        tolerance=st.sampled_from([0, 25]),
        priced=st.booleans(),
        scope=st.sampled_from(["pool", "pool", "pool", "population"]),
        parted=st.booleans(),
    )
    def start(self, metric, seed, tolerance, priced, scope, parted):
        self.metric, self.tolerance = chosen(self.metrics[self.kind], metric), tolerance
        self.rng, self.prices = np.random.default_rng(seed), PRICES if priced else None
        self.outputs, self.answers, options = world(self.kind, self.metric, self.rng)
        leeway = 2 if self.kind == "grades" else 0
        has_classes = isinstance(self.answers[0], str)
        self.combine = naive.commonest if has_classes else naive.median_within(leeway)
        self.combine = naive.middle_side if self.kind == "votes" else self.combine
        self.claim = {"tolerance": tolerance, "confidence": CONFIDENCE, "prices": self.prices}
        self.claim["scope"] = self.scope = scope
        self.is_sliced = parted and self.metric not in ("macro_f1", "rmse")
        options |= {"items": self.parts(), "group_by": "part" if parted else None}
        options |= {"slice_by": "part" if self.is_sliced else None}
        self.selection = jaxsel.Selection.start(
            self.table(self.items, self.models),
            self.folder / "pick.jaxsel",
            metric="accuracy" if self.judges_outputs else self.metric,
            **self.claim,
            **options,
        )
        self.answer_a_batch(None, 1 + seed % 4)
        SEEN["histories"] += 1

    @property
    def judges_outputs(self):
        return self.kind in ("grades", "votes")

    def key_of(self, question):
        item = question.item_id.partition("#")[0]
        shown = [question.details.get(name) for name in ("output", "left", "right")]
        return (item, *filter(None, shown)) if self.judges_outputs else item

    def output(self, item, model):
        return self.outputs[ITEMS.index(item), MODELS.index(model)].item()

    def key(self, item, model):
        return (item, self.output(item, model)) if self.kind == "grades" else item

    def keys(self):
        return {self.key(item, model) for item in self.items for model in self.models}

    def file(self, rows):
        path = write_rows(self.folder / f"{next(self.files)}.csv", rows)
        os.utime(path, (time.time(), time.time()))  # a file's own clock lags by milliseconds
        return path

    def parts(self):
        return self.file([{"item_id": item, "part": part} for item, part in PARTS.items()])

    def table(self, items, models):
        heading = "output" if self.kind in ("grades", "references", "votes") else "prediction"
        cells = itertools.product(items, models)
        return self.file([{"item_id": i, "model": m, heading: self.output(i, m)} for i, m in cells])

    @rule(count=st.integers(1, 6), how=st.sampled_from(["pick", "uniform", "measure", "review"]))
    def ask(self, count, how):
        is_option = how == "review" or (how != "pick" and not self.judges_outputs)
        for question in self.selection.ask(count, **({how: True} if is_option else {})):
            key = self.key_of(question)
            self.asked.append((question, key))
            self.cases[key].is_reviewed |= how == "review"
            SEEN["reviews"] += how == "review"

    @rule()
    def cancel(self):
        """The questions stay among those that may be answered, however late."""
        with self.selection._file.open(writing=True) as (stored, ledger):
            picks = [item for item in ledger.pending if ledger.purposes[item] == "choosing"]
            stored.append(cancelled(ledger, picks))

    @rule()
    def pick_ahead(self):
        pick_ahead(self.selection._file)

    @invariant()
    def stored_picks_are_those_that_would_be_made_now(self):
        file = self.selection._file
        with file.open() as (stored, ledger):
            ready = stored.upcoming(ledger.revision, ledger.plans)
        if ready:
            with file.thinking() as (analysis, ledger):
                events = analysis.asks(ledger, rebuilt(ledger.settings, None), len(ready))
            assert [event["item"] for event in events] == ready
            SEEN["stored picks"] += 1

    @precondition(lambda self: self.asked)
    @rule(which=choices, answer=choices, by=people, replace=st.booleans(), on_paper=st.booleans())
    def tell(self, which, answer, by, replace, on_paper):
        question, key = chosen(self.asked, which)
        answer = chosen([*self.answers, None], answer)
        told = {question.item_id: answer}
        if on_paper and (by or not self.cases[key].is_reviewed):
            told = self.file([{"ticket": question.ticket, "label": answer, "skip": answer is None}])
        if by in self.aside:
            with pytest.raises(jaxsel.InputError, match="set aside"):
                self.selection.tell(told, by=by, replace=replace)
            return
        receipt = self.selection.tell(told, by=by, replace=replace)
        assert bool(receipt.passed_over) == (key not in self.keys())
        if key in self.keys():
            self.cases[key].tell(answer, by, replace, self.combine)

    @rule(by=people, count=st.sampled_from([9, 2]))
    def answer_a_batch(self, by, count):
        first = len(self.asked)
        self.ask(count, "pick")
        for which in range(first, len(self.asked)):
            self.tell(which, self.rng.integers(len(self.answers)), by, False, False)

    @precondition(lambda self: self.asked)
    @rule(which=choices, by=people)
    def undo(self, which, by):
        question, key = chosen(self.asked, which)
        case = self.cases[key]
        is_possible = key in self.keys() and (by in case.votes if by else case.owners or case.votes)
        try:
            self.selection.undo(question.item_id, by)
        except jaxsel.InputError:
            assert not is_possible
            return
        assert is_possible
        if by:
            del case.votes[by]
        else:
            del self.cases[key]

    def toggle(self, name):
        is_back = name in self.aside
        (self.selection.add if is_back else self.selection.drop)(people=[name.upper()])
        self.aside ^= {name}
        for case in self.cases.values():
            source, target = (case.aside, case.votes) if is_back else (case.votes, case.aside)
            if name in source:
                target[name] = source.pop(name)

    @precondition(lambda self: self.selection.status().people)
    @rule(which=choices, and_back=st.booleans())
    def set_aside_or_bring_back(self, which, and_back):
        before = self.selection.status()
        name = chosen(before.people, which).name
        self.toggle(name)
        if and_back:
            self.the_answers_are_those_that_were_given()
            self.toggle(name)
            verdicts = [
                (s.best, s.level, s.confidence, s.models, s.gate, s.labels, s.people)
                for s in (before, self.selection.status())
            ]
            assert verdicts[0] == verdicts[1]
        now = self.selection.status()  # an earlier test may go on
        self.candidate, self.against, self.each_slice = now.candidate, now.against, now.each_slice
        SEEN["set aside"] += 1

    @precondition(lambda self: self.selection.status(overturn=False).can_confirm)
    @rule(which=choices, rival=choices, each_slice=st.booleans())
    def confirm(self, which, rival, each_slice):
        model = chosen([*self.models, None], which)
        self.candidate = model or self.selection.status().best
        others = [name for name in self.models if name != self.candidate]
        self.against = chosen([None, None, *others], rival)
        self.each_slice = each_slice and self.is_sliced
        self.selection.confirm(model, against=self.against, each_slice=self.each_slice)

    @precondition(lambda self: self.models[1:])
    @rule(which=choices)
    def compare(self, which):
        pair = chosen(list(itertools.permutations(self.models, 2)), which)
        found, values = self.selection.compare(*pair), self.possible_values()
        first, second = (values[:, self.models.index(name)] for name in pair)
        differences = (first - second) * (1 if METRICS[self.metric].is_loss else 100)
        if self.scope == "population":  # about which five items can show nothing
            assert found.low is None or found.low <= 0 <= found.high
            return
        if found.low is not None:
            assert found.low <= found.difference <= found.high
            assert found.low - 1e-5 <= differences.min() <= differences.max() <= found.high + 1e-5
        if all(self.known(item, model) is not None for item in self.items for model in self.models):
            assert found.high - found.low < 1e-5
            SEEN["exact comparisons"] += 1
        answered = {i for i in self.items if None not in (self.known(i, name) for name in pair)}
        assert {*found.fixed, *found.broken} <= answered
        assert self.selection.compare(*pair[::-1]).fixed == found.broken

    @precondition(lambda self: len(self.models) < len(MODELS))
    @rule(which=choices)
    def add_a_model(self, which):
        model = chosen([model for model in MODELS if model not in self.models], which)
        self.selection.add(self.table(self.items[::-1], [model]), prices=self.prices)
        self.models = [*self.models, model]

    @precondition(lambda self: len(self.items) < len(ITEMS))
    @rule(count=st.integers(1, 2))
    def add_items(self, count):
        items = [item for item in ITEMS if item not in self.items][:count]
        self.selection.add(self.table(items, self.models), items=self.parts())
        self.items = [*self.items, *items]

    @rule(which=choices)
    def drop(self, which):
        name = chosen([*self.items[1:], *(self.models if self.models[1:] else ()), None], which)
        if name is None:
            return
        self.selection.drop(**{"models" if name in self.models else "items": [name]})
        self.items = [item for item in self.items if item != name]
        self.models = [model for model in self.models if model != name]
        if self.judges_outputs:  # A dropped output's grade never comes back.
            late = {q.item_id: self.answers[0] for q, key in self.asked if key not in self.keys()}
            assert len(self.selection.tell(late).passed_over) == len(late)
            self.asked = [(question, key) for question, key in self.asked if key in self.keys()]
            for key in self.cases.keys() - self.keys():
                del self.cases[key]

    @precondition(lambda self: self.kind == "grades")
    @rule(calls=st.integers(1, 6), dropping=st.integers(0, 3), which=choices, failing=choices)
    def race(self, calls, dropping, which, failing):
        turns, mistakes = itertools.count(), []

        def evaluate(model, item):
            turn, key = next(turns), self.key(item, model)
            grade = None if turn == failing else self.rng.choice(self.answers)
            if turn == dropping:
                SEEN["drops in a race"] += 1
                try:
                    self.drop(which)
                except Exception as error:  # which the race would take for a failed call
                    mistakes.append(error)
            if key in self.keys():
                self.cases[key].tell(grade, None, False, self.combine)
            return grade

        status, path = self.selection.status(), self.selection.path
        options = {"budget": status.labels + status.skipped + calls, "progress": False}
        try:
            jaxsel.race(
                evaluate, self.models, self.items, path, scale=(0, 4), **self.claim, **options
            )
        except jaxsel.InputError as error:
            assert "failed on all" in str(error)
        assert not mistakes

    @rule()
    def reopen(self):
        self.selection = jaxsel.Selection(self.selection.path)

    def known(self, item, model):
        return self.cases[self.key(item, model)].label(self.combine)

    def possible_values(self, part=None):
        """[any, K] Each model's value, for every way in which the missing answers may fall."""
        items = [item for item in self.items if part in (None, PARTS[item])]
        outputs = np.array([[self.output(i, m) for m in self.models] for i in items])
        known = [[self.known(item, model) for model in self.models] for item in items]
        if self.kind == "grades":
            return naive.values_by_grades(outputs, np.array(known, float))
        return naive.values_by_labels(self.metric, outputs, [row[0] for row in known])

    @invariant()
    def the_answers_are_those_that_were_given(self):
        cells = itertools.product(self.items, self.models)
        given = {cell: answer for cell in cells if (answer := self.known(*cell)) is not None}
        if self.kind == "grades":
            grades = self.selection.grades()
            assert {(g.item_id, g.model): g.grade for g in grades if not g.failure} == given
        else:
            labels, read = self.selection.labels(), type(self.answers[0])
            assert {(i, m): read(labels[i]) for i in labels for m in self.models} == given

    @invariant()
    def nothing_is_promised_about_new_items(self):
        status = self.selection.status()
        assert 0 < status.population_confidence < 1
        said = [wording.headline(status), wording.certainty(status), wording.advice(status)]
        assert all([*said, *wording.details(status)])
        has_no_rival = self.models == [self.candidate] and not self.against
        if self.scope == "population" and not has_no_rival:
            assert (status.level, status.gate, status.tied) == ("estimate", "undecided", [])
            assert all(0 < model.probability_within < 1 for model in status.models)
            assert "ertain" not in " ".join(said)
            assert not (status.is_pool_too_small and self.selection.ask())
            SEEN["too small"] += status.is_pool_too_small

    def keeps_up(self, part=None):
        """[any] Whether the candidate is within the tolerance of its rivals."""
        names = [self.candidate, *([self.against] if self.against else self.models)]
        values = self.possible_values(part)[:, [self.models.index(name) for name in names]]
        return naive.is_within(values, self.tolerance, METRICS[self.metric].is_loss)[:, 0]

    @invariant()
    def a_slice_is_decided_as_brute_force_would(self):
        slices = self.selection.status().slices
        sizes = collections.Counter(PARTS[item] for item in self.items)
        has_slices = self.is_sliced and self.models[1:]
        assert {each.name: each.items for each in slices} == (sizes if has_slices else {})
        for each in slices:
            assert each.gap_low <= each.gap_high
            assert each.state != "confirmed" or self.keeps_up(each.name).all()
            assert each.state != "refuted" or not self.keeps_up(each.name).any()
            SEEN[f"slice {each.state}"] += 1

    @invariant()
    def the_verdict_is_that_of_brute_force(self):
        if self.scope == "population":
            return
        status, is_loss = self.selection.status(), METRICS[self.metric].is_loss
        values = self.possible_values()
        known = [[self.known(item, model) for model in self.models] for item in self.items]
        is_within = dict(
            zip(self.models, naive.is_within(values, self.tolerance, is_loss).T, strict=True)
        )
        is_best = dict(zip(self.models, naive.is_within(values, 0, is_loss).T, strict=True))
        is_complete = not any(None in row for row in known)
        # Elsewhere counting may be slow to see what is certain, but it is never early.
        is_exact = is_complete or self.metric in ("accuracy", "grade")

        assert sorted(model.name for model in status.models) == sorted(self.models)
        for model in status.models:
            chances = (model.probability_within, is_within), (model.probability_best, is_best)
            for chance, holds in chances:
                assert chance < 1 or holds[model.name].all()
                assert chance > 0 or not holds[model.name].any()
            if is_exact:
                assert (model.probability_within == 1) == is_within[model.name].all()
            if is_complete:
                assert model.probability_within in (0, 1)
            SEEN["ruled out"] += model.probability_within == 0
        assert status.level == "estimate" or is_within[status.best].all()
        assert not is_complete or status.level == "certain"
        for name in status.tied:
            np.testing.assert_allclose(
                *values.T[[self.models.index(m) for m in (name, status.best)]]
            )
        if self.prices and status.can_stop:
            assert all(
                m.price >= PRICES[status.best] for m in status.models if m.probability_within == 1
            )
        assert not (status.awaited and "You can stop" in wording.advice(status))

        is_in_pool = {self.candidate, self.against} <= {None, *self.models}
        gated = [is_within[status.best] if is_in_pool else np.array([True, False])]
        if self.candidate and is_in_pool:
            parts = {PARTS[item] for item in self.items} if self.each_slice else [None]
            gated = list(map(self.keeps_up, parts))
            SEEN[f"gate {status.gate} against one"] += bool(self.against)
        assert status.gate != "passed" or all(holds.all() for holds in gated)
        assert status.gate != "failed" or not all(holds.any() for holds in gated)
        if is_complete and status.positives != 0 and is_in_pool:
            assert status.gate != "undecided"
        SEEN.update(["steps", status.level, f"gate {status.gate}"])
        SEEN["withdrawn gates"] += bool(self.candidate and not status.confirmation)


class VoteHistory(History):
    """A key is an item and two texts, in order. Votes are noisy, so five items decide nothing."""

    kind, metrics = "votes", {"votes": ["preference"]}

    def keys(self):
        texts = {item: {self.output(item, model) for model in self.models} for item in self.items}
        return {(item, *two) for item in texts for two in itertools.permutations(texts[item], 2)}

    def vote(self, item, left, right):
        return self.cases[item, self.output(item, left), self.output(item, right)].label(
            self.combine
        )

    @precondition(lambda self: self.models[1:])
    @rule(which=choices)
    def compare(self, which):
        pair = chosen(list(itertools.permutations(self.models, 2)), which)
        found, leads = self.selection.compare(*pair), {}
        for item in self.items:
            ours, theirs = (naive.SIDES.get(self.vote(item, *two), 0) for two in (pair, pair[::-1]))
            leads[item] = ours - theirs
        assert set(found.fixed) == {item for item in leads if leads[item] > 0}
        assert set(found.broken) == {item for item in leads if leads[item] < 0}
        assert found.low is None or found.low <= 0 <= found.high
        SEEN["won items"] += len(found.fixed)

    @invariant()
    def the_answers_are_those_that_were_given(self):
        given = (self.cases[key].label(self.combine) for key in self.keys())
        assert sorted(self.selection.labels().values()) == sorted(filter(None, given))

    @invariant()
    def a_slice_is_decided_as_brute_force_would(self):
        assert all(each.state != "refuted" for each in self.selection.status().slices)

    @invariant()
    def the_verdict_is_that_of_brute_force(self):
        status = self.selection.status()
        assert sorted(model.name for model in status.models) == sorted(self.models)
        assert status.gate != "failed"
        claims = [(status.best, self.models)] if status.level != "estimate" else []
        if status.gate == "passed":
            rivals = [self.against] if self.against else self.models
            claims.append((self.candidate or status.best, rivals))
        for model, rivals in claims:  # only equal outputs are sure to tie
            for rival in rivals:
                differs = [self.output(i, model) != self.output(i, rival) for i in self.items]
                assert 50 * np.mean(differs) <= self.tolerance * (self.scope == "pool")
        SEEN.update(["steps", status.level])
