"""The built-in strategies, by name."""

from collections.abc import Callable

from jaxsel.strategies.contract import Strategy
from jaxsel.strategies.model_picker import model_picker
from jaxsel.strategies.sampling import random, uniform

STRATEGIES: dict[str, Callable[..., Strategy]] = {
    factory.__name__: factory for factory in (model_picker, random, uniform)
}
