"""The strategy of a live selection: settled at the start, and rebuilt from its stored settings."""

import dataclasses
from typing import Any

from jaxsel.data.collection import Collection
from jaxsel.engine.devices import require_memory
from jaxsel.engine.simulation import require_suited
from jaxsel.errors import InputError
from jaxsel.live.settings import Settings
from jaxsel.strategies import registry
from jaxsel.strategies.contract import Strategy
from jaxsel.tuning.methods import variant_by_majority


def settings_of(given: str | Strategy, collection: Collection, seed: int) -> dict[str, Any]:
    """The fields of `Settings` that describe it. Of several variants, the votes choose one."""
    strategy = given if isinstance(given, Strategy) else registry.build(given)
    if "embeddings" in strategy.needs:
        raise InputError(f"{strategy.name} needs embeddings, which a selection does not keep.")
    require_suited(strategy, collection)
    if "probabilities" in strategy.uses:  # it will spread each prediction over the classes
        needed = 16 * collection.predictions.size * collection.num_classes
        require_memory(needed, strategy.name, "Choose another strategy.")
    is_built_in = strategy.name in registry.STRATEGIES and strategy == registry.build(strategy.name)
    return {
        "strategy": strategy.name,
        "parameters": variant_by_majority(strategy, collection, seed),
        "is_own_strategy": not is_built_in,
    }


def rebuilt(settings: Settings, own: Strategy | None) -> Strategy:
    """The file names no code to import, so that opening someone's selection never runs any."""
    if settings.is_own_strategy and own is None:
        raise InputError(
            f"the items are picked by your own strategy {settings.strategy!r}, whose code is not "
            "in the file. Ask from Python, with jaxsel.Selection(path, strategy=...)."
        )
    return dataclasses.replace(
        own or registry.build(settings.strategy), settings=settings.parameters
    )
