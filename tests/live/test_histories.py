"""Whatever was done to a selection, its answers and its promises are right."""

import zlib

import hypothesis
import jax
import numpy as np
import pytest
from hypothesis.stateful import run_state_machine_as_test

from jaxsel.formats.build import ranks
from jaxsel.kinds.classes import thresholds
from jaxsel.live.history import ledger
from jaxsel.live.history.ledger import Ledger
from jaxsel.live.race import calls
from jaxsel.live.verdict.analysis import Analysis
from jaxsel.live.verdict.confirmation import LiveConfirmation
from jaxsel.live.verdict.new_items import Forecast
from tests.live.histories import KINDS, SEEN, History, VoteHistory

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class WildAdviser:
    """Picks and forecasts at random. No promise may rest on either, and this compiles nothing."""

    def __init__(self, analysis):
        self._askable, self._num_models = analysis.informative, len(analysis._settings.models)

    def picks(self, labels, pending, unasked, count):
        return (
            self._rng(labels).permutation(np.flatnonzero(unasked & self._askable))[:count].tolist()
        )

    def forecast(self, labels):
        rng = self._rng(labels)
        errors, luck = rng.normal(size=(2, self._num_models, 20))
        return Forecast(3 * rng.normal(size=(self._num_models, 1)) + errors, luck)

    def _rng(self, labels):
        return np.random.default_rng(zlib.crc32(labels.tobytes()))


@pytest.fixture
def wild_advice(monkeypatch):
    monkeypatch.setattr(Analysis, "_new_adviser", lambda self, strategy: WildAdviser(self))


def run(kind, count, seed=0, shrinks=True):
    phases = [hypothesis.Phase.generate, *([hypothesis.Phase.shrink] if shrinks else [])]
    settings = hypothesis.settings(
        max_examples=count,
        stateful_step_count=25,
        phases=phases,
        deadline=None,
        database=None,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    SEEN.clear()
    base = VoteHistory if kind == "votes" else History
    machine = hypothesis.seed(seed)(type("History", (base,), {"kind": kind}))
    run_state_machine_as_test(machine, settings=settings)
    print(kind, dict(SEEN))


@pytest.mark.usefixtures("wild_advice")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("count", [12, pytest.param(500, marks=pytest.mark.thorough)])
def test_any_history(kind, count):
    run(kind, count, seed=count)
    assert min(SEEN["certain"], SEEN["estimate"], SEEN["ruled out"]) > 0


@pytest.mark.usefixtures("wild_advice")
@pytest.mark.parametrize("count", [24, pytest.param(500, marks=pytest.mark.thorough)])
def test_any_history_of_votes(count):
    run("votes", count, seed=count)
    assert min(SEEN["estimate"], SEEN["won items"], SEEN["set aside"]) > 0


@pytest.mark.thorough
@pytest.mark.parametrize("kind", [*KINDS, "votes"])
def test_any_history_with_the_real_strategies(kind):
    for seed in range(5):
        jax.clear_caches()  # or the process would have more executables than Linux lets it map
        run(kind, 5, seed)
    assert SEEN["estimate"] and (SEEN["certain"] or kind == "votes")


def calls_go_by_position(monkeypatch):
    monkeypatch.setattr(calls.Call, "number", lambda call, *_: call.query)


def each_file_is_scaled_alone(monkeypatch):
    monkeypatch.setattr(ranks, "unscaled", lambda collection: collection)
    monkeypatch.setattr(ranks, "models_with_margins", lambda _: list("abcd"))


def the_threshold_is_forgotten(monkeypatch):
    monkeypatch.setattr(thresholds, "_threshold_of", lambda *_: None)


def the_gate_is_forgotten(monkeypatch):
    tested = Ledger.tested.fget
    forgetting = property(lambda self: tested(self) if self.freeze else ledger.Tested())
    monkeypatch.setattr(Ledger, "tested", forgetting)


def the_only_rival_stands_for_all(monkeypatch):
    monkeypatch.setattr(LiveConfirmation, "is_against_all", True)


@pytest.mark.slow
@pytest.mark.usefixtures("wild_advice")
@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (calls_go_by_position, "grades"),
        pytest.param(each_file_is_scaled_alone, "scores", marks=pytest.mark.thorough),
        (the_threshold_is_forgotten, "scores"),
        (the_gate_is_forgotten, "classes"),
        (the_only_rival_stands_for_all, "classes"),
    ],
)
def test_the_histories_find_a_fault_that_is_put_in(monkeypatch, fault, kind):
    fault(monkeypatch)
    # A cell's old number may also lie outside the pool, which NumPy reports in two ways.
    with pytest.raises((AssertionError, IndexError, ValueError)):
        run(kind, 500, shrinks=False)
