"""x"""

from jaxsel.core.metric import Metric
from jaxsel.forecasters.contract import Forecaster
from jaxsel.kinds.classes.forecaster import Classes
from jaxsel.kinds.classes.vote_forecaster import Votes
from jaxsel.kinds.numbers.forecaster import Numbers

FORECASTERS: list[type[Forecaster]] = [Votes, Classes, Numbers]


def forecaster_for(metric: Metric) -> Forecaster:
    return next(kind(metric) for kind in FORECASTERS if kind.serves(metric))
