"""Numbers as a kind of answer: where each of its parts is."""

from typing import TYPE_CHECKING

from jaxsel.formats.build.arrays import as_numbers
from jaxsel.kinds.kind import Answering, Forecasting, Inspector, Kind, PoolRules
from jaxsel.kinds.numbers import inspection
from jaxsel.kinds.numbers.metrics import MeanAbsoluteError, RootMeanSquaredError
from jaxsel.kinds.numbers.outliers import Outliers
from jaxsel.kinds.numbers.scorecard import NumberScorecard
from jaxsel.kinds.shared.typed_numbers import NumberReader, median

if TYPE_CHECKING:
    from jaxsel.forecasters.contract import Forecaster


def _forecasters() -> list[type["Forecaster"]]:
    from jaxsel.kinds.numbers.forecaster import NumberForecaster

    return [NumberForecaster]


NUMBERS = Kind(
    contents="numbers",
    metrics=(MeanAbsoluteError, RootMeanSquaredError),
    answering=Answering(NumberReader, median, Outliers),
    forecasting=Forecasting(forecasters=_forecasters),
    scorecard=NumberScorecard,
    pool_rules=PoolRules(converted=as_numbers),
    inspector=Inspector(
        inspection.describe, inspection.diagnose, inspection.introduce, inspection.explain
    ),
)
