"""What is settled when a selection starts."""

import dataclasses

from jaxsel.data.collection import Collection, Source
from jaxsel.scoring.choosing import Costs, metric_for
from jaxsel.scoring.metric import Metric
from jaxsel.scoring.prices import Bargain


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

    def metric_on(self, collection: Collection) -> Metric:
        metric = metric_for(collection, self.metric, self.positive, self.costs)
        if not self.prices:
            return metric
        bargain = Bargain(tuple(self.prices), self.tolerance_items, self.confidence)
        return dataclasses.replace(metric, bargain=bargain)
