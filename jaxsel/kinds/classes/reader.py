"""Which class a typed label means, and which of several people's labels stands."""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Self

from jaxsel.core.answer import Event
from jaxsel.core.settings import Settings, Vocabulary
from jaxsel.errors import InputError, first_few
from jaxsel.formats.columns.spelling import class_key, gap_note, loosely, means_no_label
from jaxsel.formats.tables.table import caseless

_LIKELY_TYPO = 0.65  # The similarity of "dgo" and "dog" is two thirds.
_MAY_MEAN_POSITIVE = (1, "true", "t", "yes", "y", "positive", "pos", "x")


class ClassReader:
    """Finds the class that a typed label means."""

    def __init__(self, names: Sequence[str], may_grow: bool) -> None:
        self.names: list[str] = []
        self._may_grow = may_grow
        self._exact: set[str] = set()
        self._alike: dict[str | float, list[str]] = defaultdict(list)
        for name in names:
            self._add(name)
        self.events: list[Event] = []  # what the history must keep of the labels read so far
        self._synonyms: dict[str, str] = {}
        self._unnamed: str | None = None
        self._fixed_by: str | None = None

    @classmethod
    def of(cls, vocabulary: Vocabulary, may_grow: bool) -> Self:
        classes, metric = cls(vocabulary.classes, may_grow), vocabulary.metric
        classes._synonyms = dict(vocabulary.synonyms)
        if vocabulary.settings.has_probabilities and not vocabulary.synonyms:
            classes._unnamed = _negation_among(vocabulary.classes)
        # A loss has no value for a new class, and the test of a ratio counts on two classes.
        if metric.is_loss or (
            vocabulary.is_confirming and not metric.resolution and not metric.takes
        ):
            classes._fixed_by = metric.name
        return classes

    def survey(self, typed: Sequence[str], origin: str) -> list[str]:
        """Refuses labels that have nothing in common with the classes. Returns any notes."""
        notes = [gap_note(text, not self.is_gap(text)) for text in typed if means_no_label(text)]
        typed = [text for text in typed if not self.is_gap(text)]
        notes += self._name_the_unnamed([text for text in typed if not self.knows(text)])
        if len(typed) > 1 and not any(map(self.knows, typed)):
            mismatch = (
                f"{origin}: the labels and the models seem to use different names for the classes, "
                f"which makes every model wrong. The labels are {first_few(typed, 6)}, and no "
                f"model predicts any of them. The classes are {first_few(self.names, 20)}. Rename "
                "the labels, or start with a --class-map."
            )
            if not self._may_grow:
                raise InputError(f"{mismatch} Nothing was stored.")
            notes.append(mismatch)
        return notes

    def declare(self, declared: Sequence[str]) -> None:
        """Adds the classes that a user lists, but not other spellings of the known ones.

        Where the list names a known class as well, 1.10 beside 1.1 or 01 beside 1 is a class apart.
        """
        unlisted = self._exact - set(declared)
        keys = set(map(class_key, unlisted))
        numbers = set(map(loosely, unlisted))
        # A list of all the classes may write them as 01, 02, … where the models write 1, 2, ….
        is_respelling = numbers <= set(map(loosely, declared))
        for name in declared:
            is_known = class_key(name) in keys or (is_respelling and loosely(name) in numbers)
            if name not in self._exact and (not is_known or _has_spare_zero(name)):
                self._add(name)

    def in_own_words(self, names: Sequence[str]) -> tuple[list[str], list[str]]:
        """Other models' classes as they are called here, and notes. A new class keeps its name."""
        unknown, notes = [name for name in names if not self.knows(name)], list[str]()
        if (negation := _negation_among(names)) in unknown and len(unknown) == 1:
            positive = self.meant_by(next(name for name in names if name != negation))
            if len(others := [name for name in self.names if name != positive]) > 1:
                raise InputError(f"{negation!r} could be any of {first_few(others)}.")
            return [others[0] if name == negation else positive for name in names], notes
        own_negation = _negation_among(self.names)
        known = {self.meant_by(name) for name in names if self.knows(name)}
        if unknown and known and own_negation and own_negation not in known:
            self._unnamed = None if self._synonyms else own_negation
            if not (notes := self._name_the_unnamed(unknown)):
                raise InputError(
                    f"it is unclear whether {first_few(unknown)} means {own_negation!r}. Say so "
                    "with a --class-map."
                )
        return [self.meant_by(name) if self.knows(name) else name for name in names], notes

    def knows(self, typed: str) -> bool:
        return loosely(typed) in self._alike or caseless(typed) in self._synonyms

    def is_gap(self, typed: str) -> bool:
        """Whether this is how a program writes an empty cell, such as R's NA, and is no class."""
        return means_no_label(typed) and not self.knows(typed)

    def meant_by(self, typed: str) -> str:
        if typed in self._exact:
            return typed
        if caseless(typed) in self._synonyms:
            return self._synonyms[caseless(typed)]
        # A spreadsheet turns 1.10 into 1.1, but never 1.1 into 1.10.
        alike = [] if _has_spare_zero(typed) else self._alike.get(loosely(typed), [])
        if len(alike) > 1:
            raise InputError(f"the label {typed!r} could be any of {first_few(alike)}.")
        if alike:
            return alike[0]
        if not self._may_grow:
            raise self._unknown(typed)
        if self._fixed_by:
            raise InputError(
                f"{typed!r} is a new class, and {self._fixed_by} needs to know every class from "
                "the start. Start again with --classes."
            )
        self._add(typed)
        self.events.append({"kind": "class", "name": typed})
        return typed

    def _name_the_unnamed(self, unknown: Sequence[str]) -> list[str]:
        """Takes the one unknown word for the negative class, unless it may mean the positive."""
        words = set(map(caseless, unknown))
        if self._unnamed is None or len(words) != 1 or self._may_grow:
            return []
        word, positive = words.pop(), caseless(self._unnamed.removeprefix("not "))
        is_near = difflib.get_close_matches(word, [positive], cutoff=_LIKELY_TYPO)
        if is_near or positive.startswith(word) or loosely(word) in _MAY_MEAN_POSITIVE:
            return []
        self._synonyms[word] = self._unnamed
        self.events.append({"kind": "synonym", "word": word, "name": self._unnamed})
        return [f"The class {unknown[0]!r} is taken to mean {self._unnamed!r}, now and later."]

    def _add(self, name: str) -> None:
        self.names.append(name)
        self._exact.add(name)
        self._alike[loosely(name)].append(name)

    def _unknown(self, typed: str) -> InputError:
        by_spelling = {caseless(name): name for name in self.names}
        nearest = difflib.get_close_matches(caseless(typed), by_spelling, n=1, cutoff=_LIKELY_TYPO)
        if nearest and isinstance(loosely(typed), str):  # No number is a misspelling of another.
            return InputError(
                f"no model predicts {typed!r}; the nearest class is {by_spelling[nearest[0]]!r}. "
                "If it is no typo, allow it with --new-classes."
            )
        return InputError(
            f"no model predicts {typed!r}. The classes are {first_few(self.names, 20)}. "
            "If it is a class too, allow it with --new-classes."
        )


def majority(said: Sequence[str], settings: Settings) -> str | None:
    (label, most), (_, runner_up) = Counter(said).most_common(2)
    return label if most > runner_up else None


def _negation_among(classes: Sequence[str]) -> str | None:
    """Scores name only the positive class. The other is "not" that, whatever people call it."""
    negations = {f"not {name}" for name in classes} & set(classes)
    return negations.pop() if negations and len(classes) == 2 else None


def _has_spare_zero(text: str) -> bool:
    """Whether this is a code such as 1.10, which as a number would lose its last digit."""
    return bool(re.fullmatch(r"-?\d*\.\d*[1-9]0+", text))
