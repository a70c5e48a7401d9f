"""References as a kind of answer: where each of its parts is."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from jaxsel.core.settings import Vocabulary
from jaxsel.data.collection import Collection
from jaxsel.formats.hints import Hints
from jaxsel.kinds.kind import (
    Addition,
    Answering,
    Forecasting,
    Guarantees,
    Inspector,
    Kind,
    PoolRules,
    Words,
)
from jaxsel.kinds.references import metrics, scoring
from jaxsel.kinds.references.answers import ReferenceReader, most_central
from jaxsel.kinds.references.evidence import evidence_for
from jaxsel.kinds.references.scorecard import ReferenceScorecard
from jaxsel.kinds.shared import text_inspection as inspection

if TYPE_CHECKING:
    from jaxsel.forecasters.contract import Forecaster


def _forecasters() -> list[type["Forecaster"]]:
    from jaxsel.kinds.references.forecaster import BlendForecaster

    return [BlendForecaster]


def _scored(
    vocabulary: Vocabulary, function: Callable | None, outputs: Sequence[str], reference: str
) -> list[float]:
    scorer = scoring.scorer_for(vocabulary.metric, vocabulary.settings.reading, function)
    return scoring.label_row(scorer, outputs, reference)


def _truth(collection: Collection, items: np.ndarray) -> np.ndarray:
    return scoring.truth(collection, items, metrics.BY_NAME[collection.reading.metric or ""])


def _hints(given: Hints, vocabulary: Vocabulary) -> Hints:
    reading = vocabulary.settings.reading
    return dataclasses.replace(given, normalises=reading.normalises, scale=reading.score_scale)


def _merged(new: Collection, addition: Addition, labels: np.ndarray) -> Collection:
    """The old items' likenesses still hold, unless there are new models."""
    likeness = new.likeness if new.num_models == addition.old.num_models else None
    return dataclasses.replace(new, likeness=likeness, score=addition.given.score)


REFERENCES = Kind(
    contents="texts",
    metrics=tuple(metrics.BY_NAME.values()),
    answering=Answering(ReferenceReader, most_central, scored=_scored),
    forecasting=Forecasting(forecasters=_forecasters),
    guarantees=Guarantees(evidence_for),
    scorecard=ReferenceScorecard,
    pool_rules=PoolRules(
        prepared=scoring.prepared,
        settings=lambda _: {"has_texts": True},
        hints=_hints,
        compared="outputs",
        merged=_merged,
        truth=_truth,
    ),
    inspector=Inspector(
        inspection.describe, inspection.diagnose, inspection.introduce, inspection.explain
    ),
    words=Words(
        answer="reference",
        answering="writing references",
        action="Write",
        before_answers="The ranking rests only on how alike the models' outputs are.",
    ),
)
