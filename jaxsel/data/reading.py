"""How a collection was read, so that later additions can be read in the same way."""

import dataclasses
from typing import Self


@dataclasses.dataclass(frozen=True, kw_only=True)
class Reading:
    """The options of `jaxsel.load` that decide what a file means, and what the files showed."""

    id: str | None = None
    label_column: str | None = None
    judge_column: str | None = None
    logged_metric: list[str] = dataclasses.field(default_factory=list)
    filter: list[str] = dataclasses.field(default_factory=list)
    class_map: dict[str, dict[str, str]] = dataclasses.field(default_factory=dict)
    positive: str | None = None
    threshold: float | None = None
    # Of the models that were added to a selection with another threshold than its own.
    own_thresholds: dict[str, float] = dataclasses.field(default_factory=dict)
    margins: list[str] = dataclasses.field(default_factory=list)  # models with scores past 0 to 1
    # Whether the rows of one item differ in more than the output, as in what a model retrieved.
    has_contexts: bool = False
    has_repeats: bool = False  # each id then ends in the number of its repeat, as in q7/2
    metric: str | None = None  # that texts were read for
    normalises: bool = True  # texts, before they are scored
    score_scale: list[float] | None = None  # of a user's own score
    # What a selection of an earlier format did not store: "threshold", "class_map" or "scores".
    unrecorded: list[str] = dataclasses.field(default_factory=list)

    def item_of(self, row_id: str) -> str:
        """The id of the item that a row is a repeat of."""
        return row_id.rpartition("/")[0] if self.has_repeats else row_id

    def knowing(self, part: str) -> Self:
        return dataclasses.replace(self, unrecorded=[p for p in self.unrecorded if p != part])
