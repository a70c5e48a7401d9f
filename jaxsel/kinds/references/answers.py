"""References as people type them."""

import difflib
from collections import Counter
from collections.abc import Sequence

from jaxsel.core.answer import Event
from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.errors import InputError
from jaxsel.formats.tables.files import defused
from jaxsel.kinds.references.scoring import LONGEST_TEXT, scorer_for

_COMPARED_LETTERS = 500
_ALIKE = 0.4  # a share of letters in common, which two fair translations of a sentence have


class ReferenceReader:
    """Any text is a reference, also "None" or "NA"."""

    events: Sequence[Event] = ()

    def __init__(self, vocabulary: Vocabulary, may_grow: bool) -> None:
        self._scorer = scorer_for(vocabulary.metric, vocabulary.settings.reading, None)

    def survey(self, typed: Sequence[str], origin: str) -> list[str]:
        return []

    def is_gap(self, typed: str) -> bool:
        return False

    def meant_by(self, typed: str) -> str:
        if len(typed) > LONGEST_TEXT:
            raise InputError(f"it has {len(typed):,} letters, and the limit is {LONGEST_TEXT:,}.")
        text = typed[1:] if typed[1:] and defused(typed[1:]) == typed else typed  # as in an export
        self._scorer.units(text)  # which refuses a broken list
        return text.replace("\r\n", "\n")


def most_central(said: Sequence[str], settings: Settings) -> str | None:
    """Several references may be right. It is a dispute only if no two of them are alike."""
    times, texts = Counter(said), sorted(set(said))
    likeness = {
        text: [_likeness(text, other) for other in sorted((times - Counter([text])).elements())]
        for text in texts
    }
    totals = {text: round(sum(likeness[text]), 9) for text in texts}
    best = max(texts, key=totals.__getitem__)
    rivals = (text for text in texts if totals[text] == totals[best])
    is_tie = any(_likeness(best, rival) < _ALIKE for rival in rivals)
    return best if max(likeness[best]) >= _ALIKE and not is_tie else None


def _likeness(one: str, other: str) -> float:
    first, second = sorted(text[:_COMPARED_LETTERS].casefold() for text in (one, other))
    return difflib.SequenceMatcher(None, first, second, autojunk=False).ratio()
