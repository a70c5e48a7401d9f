"""The built-in strategies, by name."""

import inspect
from collections.abc import Callable
from typing import Any

from jaxsel.errors import unknown_name
from jaxsel.strategies.amc import amc
from jaxsel.strategies.bandits import ucb_e
from jaxsel.strategies.bayes_duel import bayes_duel
from jaxsel.strategies.bayes_picker import bayes_picker
from jaxsel.strategies.bayes_race import bayes_race
from jaxsel.strategies.coda import coda
from jaxsel.strategies.committee import qbc_entropy, qbc_least_confidence, qbc_margin
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.duels import rmed
from jaxsel.strategies.galaxy import galaxy
from jaxsel.strategies.model_picker import DEFAULT_GRID, model_picker
from jaxsel.strategies.qdd import qdd
from jaxsel.strategies.sampling import random, uniform
from jaxsel.strategies.successive_rejects import successive_rejects
from jaxsel.strategies.vma import vma

STRATEGIES: dict[str, Callable[..., Strategy]] = {
    "model_picker": model_picker,
    "bayes_picker": bayes_picker,
    "random": random,
    "uniform": uniform,
    "qbc_entropy": qbc_entropy,
    "qbc_margin": qbc_margin,
    "qbc_least_confidence": qbc_least_confidence,
    "amc": amc,
    "vma": vma,
    "galaxy": galaxy,
    "qdd": qdd,
    "coda": coda,
    "bayes_race": bayes_race,
    "successive_rejects": successive_rejects,
    "ucb_e": ucb_e,
    "bayes_duel": bayes_duel,
    "rmed": rmed,
}

DEFAULT_EPSILON = DEFAULT_GRID


def build(name: str, key: str = "strategy", **offered: Any) -> Strategy:
    """The strategy of this name, with those of the offered arguments that its factory takes."""
    if not isinstance(name, str) or name not in STRATEGIES:
        raise unknown_name(key, str(name), STRATEGIES)
    taken = inspect.signature(STRATEGIES[name]).parameters
    return STRATEGIES[name](**{key: value for key, value in offered.items() if key in taken})
