"""What a kind of answer is. `live`, `engine`, `report` and `web` work through this alone."""

import dataclasses
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxsel.certainty.evidence import Evidence
from jaxsel.certainty.means import LossEvidence, MeanEvidence
from jaxsel.certainty.outlook import Progress, labels_to_confirm
from jaxsel.certainty.ratios import RatioEvidence
from jaxsel.core.answer import Event
from jaxsel.core.metric import MeanMetric, Metric, RatioMetric, Totals
from jaxsel.core.queries import Queries
from jaxsel.core.ranges import Range
from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.data.collection import Collection, require_labels
from jaxsel.data.statistics import Statistics
from jaxsel.formats.hints import Hints
from jaxsel.kinds.scorecard import Scorecard
from jaxsel.kinds.shared.oddities import Oddities

if TYPE_CHECKING:
    from jaxsel.forecasters.contract import Forecaster


class Words(NamedTuple):
    """What messages call things."""

    answer: str = "label"
    answered: str = "labelled"
    answering: str = "labelling"
    query: str = "item"
    action: str = "Label"  # what people do
    sides: tuple[str, ...] = ()  # the heading of the model behind each output that a query shows
    shown: tuple[str, ...] = ()  # the heading of each of those outputs
    before_answers: str = "The ranking rests only on how much the models agree with each other."
    compared_items: str = ""  # on which two models can be compared, if not all that are answered
    caveat: str = (
        "These items were picked for being hard, so they are no test set for measuring a model."
    )
    own_column: str = ""  # the heading of the answers in a batch, if it is not `answer`

    @property
    def column(self) -> str:
        return self.own_column or self.answer

    @property
    def columns(self) -> list[str]:
        """The headings to look for in a file of answers. None stands for the usual one."""
        return [] if self.column == "label" else [self.column, "label"]


class Reader(typing.Protocol):
    """Reads the answers that people type."""

    @property
    def events(self) -> Sequence[Event]:
        """What the history must keep of the answers read so far, such as a new class."""

    def survey(self, typed: Sequence[str], origin: str) -> list[str]:
        """Looks at a file's distinct answers before any is read, and returns notes on them."""

    def is_gap(self, typed: str) -> bool:
        """Whether this is how a program writes an empty cell."""

    def meant_by(self, typed: str) -> str:
        """The answer in the spelling that is stored. Raises InputError if it is none."""


OutlierCheck = Callable[[int, str, str], str | None]
"""`(query, item id, answer) -> remark`, if the answer is so odd that it is held back."""


Scored = Callable[[Vocabulary, Callable | None, Sequence[str], str], list[float]]
"""`(vocabulary, a user's score, outputs, answer) -> the row that stands for the answer`"""


class Answering(NamedTuple):
    """How answers are read and settled."""

    reader: Callable[[Vocabulary, bool], Reader]  # the flag allows new classes
    # The answer that stands where people's answers differ, or None for a dispute.
    settle: Callable[[Sequence[str], Settings], str | None]
    outliers: Callable[[np.ndarray], OutlierCheck] | None = None  # from the predictions [N, K]
    scored: Scored | None = None  # if an answer is a free text
    by_number: Mapping[float, str] = {}  # what a function may return, if not any number on a scale


class Forecasting(NamedTuple):
    """Where the estimate comes from."""

    strategy: str = "bayes_picker"  # it forecasts whichever one picks, and by default it picks too
    # For Bayes Picker, which takes the first that serves the metric. They import JAX.
    forecasters: Callable[[], Sequence[type["Forecaster"]]] = tuple
    # `(outputs, answers) -> [K]`, if the forecast is of the values, and not only of gaps.
    value_range: Callable[[np.ndarray, np.ndarray], Range] | None = None


def evidence_for(metric: Metric, outputs: np.ndarray, labels: np.ndarray) -> Evidence:
    if isinstance(metric, MeanMetric):
        return (LossEvidence if metric.is_loss else MeanEvidence)(metric, outputs, labels)
    if isinstance(metric, RatioMetric) and metric.has_bounds(outputs):
        return RatioEvidence(metric, outputs, labels)
    return Evidence(metric, outputs, labels)


class Guarantees(NamedTuple):
    """The gains on which "certain" and "confirmed" rest."""

    evidence: Callable[[Metric, np.ndarray, np.ndarray], Evidence] = evidence_for
    answers_to_confirm: Callable[[Progress], int | None] = labels_to_confirm


class Addition(NamedTuple):
    """New models or items, on their way into a selection."""

    old: Collection
    given: Collection
    threshold: float | None = None
    notes: Sequence[str] = ()
    events: Sequence[Event] = ()


class PoolRules(NamedTuple):
    """How a collection becomes the pool of a selection or a simulation, and how that grows."""

    # From a collection that was read without knowing the metric.
    converted: Callable[[Collection], Collection] = lambda collection: collection
    # With the classes that the user has declared.
    opened: Callable[[Collection, Sequence[str]], Collection] = lambda collection, _: collection
    # With all that the metric needs of its outputs, which may be slow to work out.
    prepared: Callable[[Collection, type[Metric]], Collection] = lambda collection, _: collection
    settings: Callable[[Collection], dict[str, Any]] = lambda _: {}  # its own fields of `Settings`
    # How to read the files of an addition, and then the addition in the selection's terms.
    hints: Callable[[Hints, Vocabulary], Hints] = lambda hints, _: hints
    conformed: Callable[[Addition, Vocabulary], Addition] = lambda addition, _: addition
    compared: str = "predictions"  # the table that an addition must not contradict
    # `(joined pool, addition, answers so far) -> pool`
    merged: Callable[[Collection, Addition, np.ndarray], Collection] = lambda new, *_: new
    # All the answers about some items, for a simulation.
    truth: Callable[[Collection, np.ndarray], np.ndarray] = lambda c, rows: require_labels(c)[rows]
    true_totals: Callable[[Collection], Totals] | None = None  # if those are drawn at random


class Inspector(NamedTuple):
    """What `jaxsel inspect` says of a collection."""

    describe: Callable[[Collection], Statistics]
    diagnose: Callable[[Collection, type[Metric]], Oddities]
    introduce: Callable[[Collection], str]  # a line about the possible answers
    # Its own facts for the JSON, and sentences.
    explain: Callable[[Collection, Statistics, type[Metric]], tuple[dict[str, Any], list[str]]]


@dataclasses.dataclass(frozen=True, kw_only=True)
class Kind:
    """What is asked, and what an answer is. The defaults suit one true label for each item."""

    contents: str  # as `Collection.contents` calls the collections that it takes
    metrics: tuple[type[Metric], ...]
    answering: Answering
    scorecard: type[Scorecard]
    inspector: Inspector
    forecasting: Forecasting
    guarantees: Guarantees = dataclasses.field(default_factory=Guarantees)
    pool_rules: PoolRules = dataclasses.field(default_factory=PoolRules)
    words: Words = dataclasses.field(default_factory=Words)
    outputs_shown: int = 0  # with the item, in one query
    has_noisy_answers: bool = False  # so that a verdict is about their expectation
    # `(collection, metric, positive class, costs) -> the metric's fields`
    metric_fields: Callable[[Collection, type[Metric], Any, Any], dict[str, Any]] = lambda *_: {}

    def queries(self, num_items: int, num_models: int) -> Queries:
        return Queries(num_items, num_models, self.outputs_shown)
