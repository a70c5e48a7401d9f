"""Find the best of many models or prompts with the fewest labels or grades.

The names in `__all__` are the public interface, and docs/reference.md describes them. Each is
imported on first use, because JAX takes seconds to load and much of the `jaxsel` command can do
without it.
"""

import importlib
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxsel import model_picker
    from jaxsel.data.collection import Collection
    from jaxsel.data.pool import Pool
    from jaxsel.data.statistics import Statistics, describe
    from jaxsel.engine.checks import check_strategy
    from jaxsel.engine.protocol import Protocol
    from jaxsel.engine.results import Result, Runs
    from jaxsel.engine.simulation import simulate
    from jaxsel.errors import InputError
    from jaxsel.formats.batches import Question
    from jaxsel.formats.loading import load
    from jaxsel.live.intake import Receipt
    from jaxsel.live.outputs import Grade
    from jaxsel.live.racing import race
    from jaxsel.live.selection import Selection
    from jaxsel.live.status import Accuracy, Confirmation, Difference, Model, Person, Status, Value
    from jaxsel.report.figures import plot
    from jaxsel.report.sweep import Sweep, gather
    from jaxsel.report.trials import plot_trials
    from jaxsel.strategies.amc import amc
    from jaxsel.strategies.bandits import ucb_e
    from jaxsel.strategies.bayes_picker import bayes_picker
    from jaxsel.strategies.bayes_race import bayes_race
    from jaxsel.strategies.coda import coda
    from jaxsel.strategies.committee import qbc_entropy, qbc_least_confidence, qbc_margin
    from jaxsel.strategies.contract import Belief, Strategy
    from jaxsel.strategies.galaxy import galaxy
    from jaxsel.strategies.qdd import qdd
    from jaxsel.strategies.sampling import random, uniform
    from jaxsel.strategies.successive_rejects import successive_rejects
    from jaxsel.strategies.vma import vma
    from jaxsel.trials.audit import Audit, audit
    from jaxsel.tuning.methods import Tuning, tune
    from jaxsel.zoo.collecting import collect

__version__ = "0.2.0"
_IMPORTED_AT = time.time()  # a source file that changed later may not be the code that runs

__all__ = [
    "Accuracy",
    "Audit",
    "Belief",
    "Collection",
    "Confirmation",
    "Difference",
    "Grade",
    "InputError",
    "Model",
    "Person",
    "Pool",
    "Protocol",
    "Question",
    "Receipt",
    "Result",
    "Runs",
    "Selection",
    "Statistics",
    "Status",
    "Strategy",
    "Sweep",
    "Tuning",
    "Value",
    "amc",
    "audit",
    "bayes_picker",
    "bayes_race",
    "check_strategy",
    "coda",
    "collect",
    "describe",
    "galaxy",
    "gather",
    "load",
    "model_picker",
    "plot",
    "plot_trials",
    "qbc_entropy",
    "qbc_least_confidence",
    "qbc_margin",
    "qdd",
    "race",
    "random",
    "simulate",
    "successive_rejects",
    "tune",
    "ucb_e",
    "uniform",
    "vma",
]

_NAMES_BY_MODULE = {
    "data.collection": ["Collection"],
    "data.pool": ["Pool"],
    "data.statistics": ["Statistics", "describe"],
    "engine.checks": ["check_strategy"],
    "engine.protocol": ["Protocol"],
    "engine.results": ["Result", "Runs"],
    "engine.simulation": ["simulate"],
    "errors": ["InputError"],
    "formats.batches": ["Question"],
    "formats.loading": ["load"],
    "live.intake": ["Receipt"],
    "live.outputs": ["Grade"],
    "live.racing": ["race"],
    "live.selection": ["Selection"],
    "live.status": ["Accuracy", "Confirmation", "Difference", "Model", "Person", "Status", "Value"],
    "report.figures": ["plot"],
    "report.sweep": ["Sweep", "gather"],
    "report.trials": ["plot_trials"],
    "strategies.amc": ["amc"],
    "strategies.bandits": ["ucb_e"],
    "strategies.bayes_picker": ["bayes_picker"],
    "strategies.bayes_race": ["bayes_race"],
    "strategies.coda": ["coda"],
    "strategies.committee": ["qbc_entropy", "qbc_least_confidence", "qbc_margin"],
    "strategies.contract": ["Belief", "Strategy"],
    "strategies.galaxy": ["galaxy"],
    "strategies.qdd": ["qdd"],
    "strategies.sampling": ["random", "uniform"],
    "strategies.successive_rejects": ["successive_rejects"],
    "strategies.vma": ["vma"],
    "trials.audit": ["Audit", "audit"],
    "tuning.methods": ["Tuning", "tune"],
    "zoo.collecting": ["collect"],
}


def __getattr__(name: str) -> Any:
    if name == "model_picker":
        return importlib.import_module("jaxsel.model_picker")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(f"jaxsel.{module}"), name)
    raise AttributeError(f"module 'jaxsel' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
