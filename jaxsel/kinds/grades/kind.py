"""Grades as a kind of answer: where each of its parts is."""

from jaxsel.kinds.grades import inspection, pools
from jaxsel.kinds.grades.evidence import GradeEvidence, final_sums, grades_to_confirm
from jaxsel.kinds.grades.metric import MeanGrade
from jaxsel.kinds.grades.scorecard import GradeScorecard
from jaxsel.kinds.kind import Answering, Forecasting, Guarantees, Inspector, Kind, PoolRules, Words
from jaxsel.kinds.shared.typed_numbers import NumberReader, median

GRADES = Kind(
    contents="graded outputs",
    metrics=(MeanGrade,),
    metric_fields=lambda collection, *_: {"scale": collection.scale},
    outputs_shown=1,
    answering=Answering(NumberReader, median),
    forecasting=Forecasting(strategy="bayes_race", value_range=final_sums),
    guarantees=Guarantees(GradeEvidence, grades_to_confirm),
    scorecard=GradeScorecard,
    pool_rules=PoolRules(
        settings=pools.settings,
        hints=pools.hints,
        conformed=pools.conformed,
        compared="outputs",
        merged=pools.merged,
        truth=pools.truth,
    ),
    inspector=Inspector(
        inspection.describe, inspection.diagnose, inspection.introduce, inspection.explain
    ),
    words=Words(
        answer="grade",
        answered="graded",
        answering="grading",
        query="output",
        action="Grade",
        sides=("model",),
        shown=("output",),
        before_answers="Until there are grades, all models count as equally good.",
        compared_items="items on which both were graded",
        caveat="The models were graded on different items, "
        "so plain means of these rows can mislead.",
    ),
)
