"""The kinds and their metrics, by the name of the metric."""

from jaxsel.core.metric import Costs, Metric
from jaxsel.core.settings import Settings
from jaxsel.data.collection import Collection
from jaxsel.data.statistics import Statistics
from jaxsel.errors import InputError, unknown_name
from jaxsel.kinds.classes.kind import CLASSES
from jaxsel.kinds.grades.kind import GRADES
from jaxsel.kinds.kind import Kind
from jaxsel.kinds.numbers.kind import NUMBERS
from jaxsel.kinds.preferences.kind import PREFERENCES
from jaxsel.kinds.references.kind import REFERENCES
from jaxsel.kinds.shared.oddities import Oddities

METRICS: dict[str, type[Metric]] = {}
KINDS: dict[str, Kind] = {}


def register(kind: Kind) -> None:
    for metric in kind.metrics:
        METRICS[metric.name], KINDS[metric.name] = metric, kind


register(CLASSES)
register(NUMBERS)
register(GRADES)
register(REFERENCES)
register(PREFERENCES)


def kind_of(collection: Collection) -> Kind:
    """The first kind that takes such a collection, for when no metric is named."""
    return next(kind for kind in KINDS.values() if kind.contents == collection.contents)


def describe(collection: Collection) -> Statistics:
    """The statistics of any collection, with or without labels."""
    if not isinstance(collection, Collection):
        raise InputError(
            f"describe takes a collection, not {type(collection).__name__}. Make one with "
            "jaxsel.load."
        )
    return kind_of(collection).inspector.describe(collection)


def diagnose(collection: Collection, metric: str = "accuracy") -> Oddities:
    """What is odd about the predictions and known labels, for a choice by this metric."""
    return kind_of(collection).inspector.diagnose(collection, METRICS[metric])


def metric_named(name: str) -> type[Metric]:
    if name not in METRICS:
        raise unknown_name("metric", str(name), METRICS)
    return METRICS[name]


def metric_meant(name: str | None, score: object = None, prefer: bool = False) -> str:
    """A score of the user's own is a metric too, and so are votes."""
    if prefer and (score is not None or name not in (None, "accuracy", "preference")):
        raise InputError("with prefer, the votes decide, so no metric or score applies.")
    if prefer:
        return "preference"
    if score is not None and not callable(score):
        raise InputError(f"score must be a function of an output and a reference, not {score!r}.")
    if score is not None and name not in (None, "accuracy", "score"):
        raise InputError(f"give a score of your own or the metric {name}, and not both.")
    return (name or "accuracy") if score is None else "score"


def metric_name(collection: Collection, asked: str) -> str:
    """A kind's only metric, or the one that it was read for, takes the place of the default."""
    first, *others = kind_of(collection).metrics
    usual = (collection.reading.metric or asked) if others else first.name
    return usual if asked == "accuracy" else asked


def kind_for(collection: Collection, name: str) -> Kind:
    """The kind of this metric, once it is clear that it takes such a collection."""
    fitting = [key for key, kind in KINDS.items() if kind.contents == collection.contents]
    if metric_named(name).name not in fitting:
        raise InputError(
            f"{collection.title} holds {collection.contents}, so the metric must be "
            f"{'one of ' if fitting[1:] else ''}{', '.join(fitting)}."
        )
    return KINDS[name]


def metric_for(
    collection: Collection, name: str, positive: str | None = None, costs: Costs | None = None
) -> Metric:
    """The metric of this name, with the user's options, for this collection."""
    metric = metric_named(name)
    if collection.probabilities is not None and "positive" not in metric.takes:
        positive = None  # it only said which class the scores are of
    for option, value in {"positive": positive, "costs": costs}.items():
        if value is not None and option not in metric.takes:
            users = [other for other in METRICS if option in METRICS[other].takes]
            raise InputError(f"{option} is for the metric {' or '.join(users)}, not for {name}.")
    kind = kind_for(collection, name)
    for needed in metric.needs:
        if getattr(collection, needed) is None:
            raise InputError(f"the metric {name} needs {needed}, and {collection.title} has none.")
    return metric(**kind.metric_fields(collection, metric, positive, costs))


def metric_of(settings: Settings, collection: Collection) -> Metric:
    metric = metric_for(collection, settings.metric, settings.positive, settings.costs)
    return metric.under(settings.claim).seeded(settings.seed)
