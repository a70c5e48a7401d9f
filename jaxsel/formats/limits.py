"""How large a collection may be, checked before it is read."""

import dataclasses
import math
import re
from collections.abc import Callable, Mapping, Sequence

from jaxsel.errors import InputError
from jaxsel.formats.columns import parts, roles, score_headings
from jaxsel.formats.columns.ids import PREDICTION
from jaxsel.formats.columns.outputs import fewest_models
from jaxsel.formats.hints import Hints
from jaxsel.formats.tables.table import fold

_MAY_BE_SCORE = re.compile(r"|[01]([.,]\d+)?(e-\d+)?|\d([.,]\d+)?e-\d+", re.IGNORECASE)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Limits:
    """The most that a selection takes. The defaults, which simulations use, set no limit."""

    items: float = math.inf
    models: float = math.inf
    predictions: float = math.inf
    probabilities: float = math.inf  # if the metric needs them; otherwise too many are left out
    outputs: float = math.inf  # to be graded

    def require(
        self, num_items: int, num_models: int, probabilities: int = 0, outputs: int = 0
    ) -> None:
        """Refuses a collection that is known to have at least so many of each."""
        fewer_models = "Name fewer models with --models."
        for what, size, limit, advice in (
            ("items", num_items, self.items, "Give a random sample of the items."),
            ("models", num_models, self.models, fewer_models),
            ("outputs", outputs, self.outputs, "Give fewer items or models."),
            ("predictions", num_items * num_models, self.predictions, fewer_models),
            ("probabilities", probabilities, self.probabilities, "Give fewer items or models."),
        ):
            if size > limit:
                raise InputError(
                    f"a selection takes up to {limit:,} {what}, and there are at least {size:,}. "
                    f"{advice}"
                )


UNLIMITED = Limits()


@dataclasses.dataclass
class SizeCheck:
    """Holds one source to the limits, counting only the models that the hints leave."""

    limits: Limits
    hints: Hints
    other_sources: int = 0  # Each has at least one model.

    def shape(self, shape: Sequence[int]) -> None:
        """Checks the shape of an array of predictions. A third axis is that of the classes."""
        if len(shape) in (2, 3):
            num_items, num_models = shape[0], self._num_models(shape[1])
            num_classes = shape[2] if shape[2:] else 2
            needed = num_items * num_models * num_classes if self.hints.needs_probabilities else 0
            self.limits.require(num_items, num_models, probabilities=needed)

    def outputs(self, shape: Sequence[int]) -> None:
        """Checks the shape of an array of outputs to grade, or of their scores."""
        if len(shape) == 2:
            num_items, num_models = shape[0], self._num_models(shape[1])
            self.limits.require(num_items, num_models, outputs=num_items * num_models)

    def _num_models(self, num_columns: int) -> int:
        left_out = len(self.hints.ignore) + bool(self.hints.label_column and not self.hints.grade)
        return len(self.hints.models) or num_columns + self.other_sources - left_out

    def table(self, first_row: Mapping[str, str]) -> Callable[[int], None]:
        """Returns the check for the number of rows of a table with this first row."""
        if any(fold(name) in parts.MODEL for name in first_row):
            # A long table's rows count neither items nor models, but each one is an output.
            is_whole = self.hints.grade and not (self.hints.models or self.hints.ignore)
            return lambda num_rows: self.limits.require(0, 0, outputs=num_rows if is_whole else 0)
        not_models = ("label", fold(self.hints.id or ""))
        names = [
            name
            for name in first_row
            if not (
                fold(name) in not_models or roles.is_content(name) or roles.is_bookkeeping(name)
            )
        ]
        if self.hints.grade:
            # One of the other sources may hold nothing but scores.
            num_columns = fewest_models(names) - min(self.other_sources, 1)
            return lambda num_rows: self.outputs((num_rows, num_columns))
        num_models = len(names)
        if not self.hints.wants_numbers:
            # A Parquet file's cells are not known yet, and a probability may be written 0.0.
            scores = [name for name in names if _MAY_BE_SCORE.fullmatch(first_row[name])]
            plain = sum(not roles.is_score(first_row[name]) for name in names)
            by_class = score_headings.num_models(scores)
            if by_class < len(scores):
                num_models = by_class
            elif plain > 1 or self.other_sources:  # Then the scores may be no models.
                num_models = plain
        if self.other_sources and any(fold(name) in PREDICTION for name in first_row):
            num_models = 1
        return lambda num_rows: self.shape((num_rows, num_models))
