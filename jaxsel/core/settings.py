"""What is settled when a selection starts."""

import dataclasses

from jaxsel.core.claim import Bargain
from jaxsel.core.metric import Metric
from jaxsel.data.collection import Collection, Source
from jaxsel.data.reading import Reading
from jaxsel.formats.hints import Hints
from jaxsel.kinds.classes.metric_options import Costs, metric_for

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

    @property
    def num_queries(self) -> int:
        """The history's "item" is a row, or among graded outputs the cell `row * K + model`."""
        return self.num_items * len(self.models) if self.scale else self.num_items

    @property
    def wants_ranks(self) -> bool:
        """If so, the file has the scores as they were given, in the place of probabilities."""
        return Hints(metric=self.metric).wants_ranks

    def metric_on(self, collection: Collection) -> Metric:
        metric = metric_for(collection, self.metric, self.positive, self.costs)
        if not self.prices:
            return metric
        bargain = Bargain(tuple(self.prices), self.tolerance_items, self.confidence)
        return dataclasses.replace(metric, bargain=bargain)
