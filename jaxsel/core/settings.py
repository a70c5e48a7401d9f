"""What is settled when a selection starts."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jaxsel.core.claim import Claim, Scope
from jaxsel.core.metric import Costs, Metric
from jaxsel.data.collection import Source
from jaxsel.data.reading import Reading
from jaxsel.errors import unknown_name

_UNRECORDED = Reading(unrecorded=["threshold", "class_map", "scores"])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """A field has a default if files of an older format lack it."""

    name: str
    source: Source
    num_items: int
    models: list[str]
    classes: list[str]  # none in regression
    detail_columns: list[str]
    tolerance: float  # in points, or in percent of a loss
    tolerance_items: float
    confidence: float
    strategy: str  # its name
    parameters: dict[str, float]  # the value of each of its settings
    is_own_strategy: bool  # a user's, whose code is not in the file
    seed: int
    metric: str = "accuracy"
    positive: str | None = None
    costs: Costs | None = None
    prices: list[float] | None = None  # of each model
    has_probabilities: bool = False
    title: str = ""  # of the report
    description: str = ""
    media_folder: str | None = None  # of the table of items, against which its paths are read
    scale: list[float] | None = None  # of graded outputs: the lowest and the highest grade
    num_outputs: int | None = None  # the distinct ones
    has_texts: bool = False  # of the outputs
    grade_costs: list[float] | None = None  # the mean cost of a grade, for each model
    reading: Reading = dataclasses.field(default_factory=lambda: _UNRECORDED)
    scope: Scope = "pool"
    group_by: str | None = None  # a detail column, whose equal values belong together
    slice_by: str | None = None  # a detail column, which names each item's slice
    repeats: int = 1  # the rows of each item, which `num_items` counts
    origin: str = ""  # a digest of all that it was started with

    @property
    def claim(self) -> Claim:
        prices = tuple(self.prices or ())
        return Claim(self.tolerance_items, self.confidence, prices, scope=self.scope)

    @property
    def claim_on_new_items(self) -> Claim:
        return Claim.of(self.tolerance, self.confidence, self.num_items, 0, "population")

    def model_number(self, name: str) -> int:
        if name not in self.models:
            raise unknown_name("model", name, self.models)
        return self.models.index(name)


class Vocabulary(NamedTuple):
    """What decides how a selection reads further answers and predictions."""

    settings: Settings
    metric: type[Metric]
    classes: Sequence[str]  # with any that were added since the start
    synonyms: Mapping[str, str]  # the class that a word stands for
    is_confirming: bool
