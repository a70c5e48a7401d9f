"""What a user says about their files, where names and contents would mislead."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Real
from typing import Any, Self

from jaxsel.core.metric import Metric
from jaxsel.data.reading import Reading
from jaxsel.errors import InputError, unknown_name
from jaxsel.formats.tables.table import Table, find_name, fold


@dataclasses.dataclass(frozen=True, kw_only=True)
class Hints:
    """The options of `jaxsel.load`, and what a new selection knows besides."""

    id: str | None = None
    models: Sequence[str] = ()
    ignore: Sequence[str] = ()
    label_column: str | None = None
    judge_column: str | None = None
    class_map: Mapping[str, Mapping[str, str]] = dataclasses.field(default_factory=dict)
    logged_metric: Sequence[str] = ()
    filter: Sequence[str] = ()
    metric: type[Metric] | None = None  # It says whether numbers are quantities, scores or classes.
    positive: str | None = None  # The class that a score is of.
    threshold: float | None = None  # The lowest score that predicts the positive class.
    grade: tuple[float, float] | None = None  # The scale, if the files hold outputs to grade.
    normalises: bool = True  # texts, before they are scored
    score: Callable[[str, str], Any] | None = None  # a user's own, of an output and a reference
    scale: Sequence[float] | None = None  # of that score
    classes: Collection[str] = ()  # Texts that the user has declared to be classes.
    given_labels: Collection[str] = ()  # Those of a file of labels, which can name the classes.
    has_label_file: bool = False  # If so, `label_column` may be a column of that file instead.
    known_models: Collection[str] = ()  # Columns whose names say nothing of their role.
    margins: Collection[str] = ()  # Models whose scores are known to be no probabilities.
    # The options, and the models in `class_map`, that come from a selection and not from the user.
    # They apply only to files that they fit.
    remembered: Collection[str] = ()

    def __post_init__(self) -> None:
        threshold = self.threshold
        if threshold is not None and not (isinstance(threshold, Real) and 0 < threshold <= 1):
            raise InputError(f"threshold must be above 0 and at most 1, not {threshold!r}.")

    @property
    def wants_texts(self) -> bool:
        return bool(self.metric and self.metric.reads_texts)

    @property
    def wants_numbers(self) -> bool:
        return bool(self.metric and self.metric.reads_numbers)

    @property
    def needs_probabilities(self) -> bool:
        return bool(self.metric and "probabilities" in self.metric.needs)

    @property
    def wants_ranks(self) -> bool:
        """Whether only the order of a model's scores counts."""
        return bool(self.metric and self.metric.reads_ranks)

    @property
    def expects_scores(self) -> bool:
        """Whether the options speak for reading doubtful numbers as scores."""
        has_options = self.positive is not None or self.threshold is not None
        takes_positive = bool(self.metric and "positive" in self.metric.takes)
        return has_options or self.needs_probabilities or takes_positive

    @property
    def metric_name(self) -> str:
        return self.metric.name if self.metric else "accuracy"

    @property
    def known_classes(self) -> list[str]:
        return [*self.classes, *self.given_labels, *filter(None, [self.positive])]

    def typed(self, option: str) -> Any:
        """An option's value, or None if it is only remembered."""
        return None if option in self.remembered else getattr(self, option)

    def recorded_in(self, reading: Reading) -> Reading:
        return dataclasses.replace(
            reading,
            id=self.id,
            label_column=self.label_column,
            judge_column=self.judge_column,
            logged_metric=list(self.logged_metric),
            filter=list(self.filter),
            class_map={model: dict(renames) for model, renames in self.class_map.items()},
            positive=self.positive,
            threshold=None if self.typed("threshold") is None else float(self.typed("threshold")),
        )

    def id_of(self, table: Table, *other_names: str) -> str | None:
        return table.require(self.id) if self.id else table.find("item_id", "id", *other_names)

    def label_of(self, table: Table) -> str | None:
        found = table.require(self.label_column) if self.label_column else table.find("label")
        return None if fold(found or "") in map(fold, [*self.ignore, *self.models]) else found

    def require_among(self, names: Collection[str]) -> None:
        """Refuses a hint that names none of these columns and models, as it is likely a typo."""
        label_column = None if self.has_label_file else self.typed("label_column")
        mapped = [model for model in self.class_map if model not in self.remembered]
        columns = self.typed("id"), label_column, self.typed("judge_column")
        for typed in (*columns, *self.models, *self.ignore, *mapped):
            if typed and not find_name(typed, names):
                raise unknown_name("column", typed, names)

    def require_usable_judge(self) -> None:
        if not (judge := self.typed("judge_column")):
            return
        if not self.grade:
            raise InputError(
                "--judge-column names a judge's scores of outputs that each get a grade. Give the "
                "scale too, as in --grade 1:5."
            )
        if fold(judge) in map(fold, [self.label_column or "", *self.logged_metric]):
            raise InputError(f"{judge!r} cannot hold both the grades and the judge's scores.")

    def about(self, names: Collection[str]) -> Self:
        """The hints that concern these columns or models, for one source among several."""

        def known(typed: str | None) -> bool:
            return bool(typed and find_name(typed, names))

        return dataclasses.replace(
            self,
            id=self.id if known(self.id) else None,
            models=list(filter(known, self.models)),
            ignore=list(filter(known, self.ignore)),
            label_column=self.label_column if known(self.label_column) else None,
            class_map={model: self.class_map[model] for model in filter(known, self.class_map)},
        )
