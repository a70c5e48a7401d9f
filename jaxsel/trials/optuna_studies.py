"""Turns an Optuna study into a table of trials, and what only the study knows about them."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

from jaxsel.errors import InputError
from jaxsel.formats.tables.table import Table, find_name

if TYPE_CHECKING:
    import optuna


class Range(NamedTuple):
    """Where a sampler could draw a number."""

    low: float
    high: float
    is_log: bool


@dataclasses.dataclass(frozen=True, kw_only=True)
class Record:
    table: Table  # with the columns of Optuna's `trials_dataframe`
    name: str | None = None
    minimizes: dict[str, bool] = dataclasses.field(default_factory=dict)  # by objective's column
    ranges: dict[str, Range] = dataclasses.field(default_factory=dict)  # by column

    def objective(self, score: str | None) -> str | None:
        """The column of the objective that the user means, if they mean one."""
        if score is not None:
            return find_name(score, self.minimizes) or find_name(f"values_{score}", self.minimizes)
        if len(self.minimizes) > 1:
            choices = (
                f"{name!r} ({'minimised' if is_low else 'maximised'})"
                for name, is_low in self.minimizes.items()
            )
            raise InputError(
                f"the study has {len(self.minimizes)} objectives. Audit one at a time, and name "
                f"it with --score: {', '.join(choices)}."
            )
        return next(iter(self.minimizes), None)


def record_of(study: "optuna.Study") -> Record:
    objectives = [f"values_{name}" for name in study.metric_names or range(len(study.directions))]
    if len(objectives) == 1 and not study.metric_names:
        objectives = ["value"]
    trials = study.get_trials(deepcopy=False)
    if not trials:
        raise InputError(f"the study {study.study_name!r} has no trials.")

    ranges: dict[str, Range] = {}
    for trial in trials:
        for name, drawn in trial.distributions.items():
            if hasattr(drawn, "low") and hasattr(drawn, "high") and hasattr(drawn, "log"):
                # A user may change a range between trials.
                low, high, is_log = ranges.get(f"params_{name}", (drawn.low, drawn.high, drawn.log))
                ranges[f"params_{name}"] = Range(
                    min(low, drawn.low), max(high, drawn.high), is_log and drawn.log
                )
    return Record(
        table=Table.from_records([_row(trial, objectives) for trial in trials]),
        name=study.study_name,
        minimizes={
            name: direction.name == "MINIMIZE"
            for name, direction in zip(objectives, study.directions, strict=True)
        },
        ranges=ranges,
    )


def _row(trial: "optuna.trial.FrozenTrial", objectives: list[str]) -> dict[str, Any]:
    return {
        "number": trial.number,
        "state": "failed" if trial.state.name == "FAIL" else trial.state.name,
        **dict(zip(objectives, trial.values or [None] * len(objectives), strict=True)),
        # As text, None stays a choice like any other, and does not become a gap.
        **{f"params_{name}": str(value) for name, value in trial.params.items()},
        **{
            f"system_attrs_{name}": str(value)
            for name, value in trial.system_attrs.items()
            if name.startswith("constraints")
        },
        **{
            f"user_attrs_{name}": value
            for name, value in trial.user_attrs.items()
            if isinstance(value, str | int | float)
        },
    }
