"""The built-in strategies, by name."""

from collections.abc import Callable

from jaxsel.strategies.amc import amc
from jaxsel.strategies.bayes_picker import bayes_picker
from jaxsel.strategies.coda import coda
from jaxsel.strategies.committee import qbc_entropy, qbc_least_confidence, qbc_margin
from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.galaxy import galaxy
from jaxsel.strategies.model_picker import model_picker
from jaxsel.strategies.qdd import qdd
from jaxsel.strategies.sampling import random, uniform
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
}
