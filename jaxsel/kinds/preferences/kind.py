"""Preferences as a kind of answer: where each of its parts is."""

from jaxsel.formats.exchange.votes import CHOICES
from jaxsel.kinds.kind import Answering, Forecasting, Guarantees, Inspector, Kind, PoolRules, Words
from jaxsel.kinds.preferences import pools
from jaxsel.kinds.preferences.answers import VoteReader, middle_vote
from jaxsel.kinds.preferences.evidence import VoteEvidence
from jaxsel.kinds.preferences.metric import Preference
from jaxsel.kinds.preferences.scorecard import VoteScorecard
from jaxsel.kinds.shared import text_inspection as inspection

PREFERENCES = Kind(
    contents="outputs to vote on",
    metrics=(Preference,),
    outputs_shown=2,
    has_noisy_answers=True,
    answering=Answering(
        VoteReader, middle_vote, by_number=dict(zip((1, 0.5, 0), CHOICES, strict=True))
    ),
    forecasting=Forecasting(strategy="bayes_duel"),
    guarantees=Guarantees(VoteEvidence),
    scorecard=VoteScorecard,
    pool_rules=PoolRules(
        settings=pools.settings,
        compared="outputs",
        merged=pools.merged,
        truth=pools.truth,
        true_totals=pools.true_totals,
    ),
    inspector=Inspector(
        inspection.describe, inspection.diagnose, inspection.introduce, inspection.explain
    ),
    words=Words(
        answer="vote",
        answered="voted on",
        answering="voting",
        query="pair",
        action="Vote",
        sides=("model_a", "model_b"),
        shown=("left", "right"),
        own_column="better",
        before_answers="Until there are votes, all models count as equally good.",
        compared_items="items on which the two were set side by side",
        caveat="The closest pairs got the most votes, so plain shares of these rows can mislead.",
    ),
)
