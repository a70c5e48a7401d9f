"""References as people type them."""

from collections.abc import Sequence

import numpy as np

from jaxsel.core.answer import Event
from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.errors import InputError
from jaxsel.formats.tables.files import defused
from jaxsel.kinds.references.metrics import BY_NAME
from jaxsel.kinds.references.scoring import LONGEST_TEXT, as_meant, scorer_for

_ALIKE = 0.4  # a share in common, which two fair translations of a sentence have


class ReferenceReader:
    """Any text is a reference, also "None" or "NA"."""

    events: Sequence[Event] = ()

    def __init__(self, vocabulary: Vocabulary, may_grow: bool) -> None:
        self._scorer = scorer_for(vocabulary.metric, vocabulary.settings.reading, None)
        self._is_from_csv = False

    def survey(self, typed: Sequence[str], origin: str) -> list[str]:
        self._is_from_csv = origin.lower().endswith(".csv")
        return []

    def is_gap(self, typed: str) -> bool:
        return False

    def meant_by(self, typed: str) -> str:
        if len(typed) > LONGEST_TEXT:
            raise InputError(f"it has {len(typed):,} letters, and the limit is {LONGEST_TEXT:,}.")
        is_marked = self._is_from_csv and defused(typed[1:]) == typed  # as text, by an export
        text = typed[1:] if is_marked else typed
        self._scorer.units(text)  # which refuses a broken list
        return text.replace("\r\n", "\n")


def most_central(said: Sequence[str], settings: Settings) -> str | None:
    """The commonest wording, or else the one most like the others. None stands for a dispute."""
    scorer, texts = scorer_for(BY_NAME[settings.metric], settings.reading, None), sorted(said)
    units = [scorer.units(as_meant(text)) for text in texts]
    agreement = np.array([[scorer.agreement(ours, theirs) for theirs in units] for ours in units])
    np.fill_diagonal(agreement, 0)
    support = [
        (units.count(own), round(sum(row), 9)) for own, row in zip(units, agreement, strict=True)
    ]
    best, *tied = (place for place, each in enumerate(support) if each == max(support))
    is_settled = agreement[best].max() >= _ALIKE and (agreement[best, tied] >= _ALIKE).all()
    return texts[best] if is_settled else None
