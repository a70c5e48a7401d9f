"""Classes as a kind of answer: where each of its parts is."""

from typing import TYPE_CHECKING

from jaxsel.kinds.classes import accuracy, additions, binary, class_averages, inspection, losses
from jaxsel.kinds.classes.metric_options import metric_fields
from jaxsel.kinds.classes.pools import opened
from jaxsel.kinds.classes.reader import ClassReader, majority
from jaxsel.kinds.classes.scorecard import ClassScorecard
from jaxsel.kinds.kind import Answering, Forecasting, Inspector, Kind, PoolRules

if TYPE_CHECKING:
    from jaxsel.forecasters.contract import Forecaster


def _forecasters() -> list[type["Forecaster"]]:
    from jaxsel.kinds.classes.forecaster import ClassForecaster
    from jaxsel.kinds.classes.vote_forecaster import VoteForecaster

    return [VoteForecaster, ClassForecaster]


CLASSES = Kind(
    contents="classes",
    metrics=(
        accuracy.Accuracy,
        class_averages.BalancedAccuracy,
        class_averages.MacroF1,
        binary.F1,
        binary.RocAuc,
        losses.Cost,
        losses.LogLoss,
    ),
    metric_fields=metric_fields,
    answering=Answering(ClassReader.of, majority),
    forecasting=Forecasting(forecasters=_forecasters),
    scorecard=ClassScorecard,
    pool_rules=PoolRules(opened=opened, hints=additions.hints, conformed=additions.conformed),
    inspector=Inspector(
        inspection.describe, inspection.diagnose, inspection.introduce, inspection.explain
    ),
)
