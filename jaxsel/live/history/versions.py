"""Which version of each model and item a race's grades are about, and how many were tried."""

import dataclasses
from collections.abc import Mapping

from jaxsel.core.answer import Event


@dataclasses.dataclass(frozen=True)
class Versions:
    models: Mapping[str, str] = dataclasses.field(default_factory=dict)  # a digest, by name
    items: Mapping[str, str] = dataclasses.field(default_factory=dict)
    tried: frozenset[tuple[str, str]] = frozenset()  # each name and digest that a model ever had
    # For each model, of how many attempts it is the last: its own, and those that it replaced.
    attempts: Mapping[str, int] = dataclasses.field(default_factory=dict)

    def after(self, event: Event) -> "Versions":
        """The event lists all models, and the items that are new or have changed."""
        models, attempts = event["models"], dict(self.attempts)
        given_up = sum(name not in models for name, _ in self.tried)
        for name, _ in models.items() - self.tried:
            attempts[name] = attempts.get(name, given_up) + 1
        items = {**self.items, **event["items"]}
        return Versions(models, items, self.tried.union(models.items()), attempts)
