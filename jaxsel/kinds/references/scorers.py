"""How outputs are scored against a reference, and against each other."""

import abc
import ast
import contextlib
import dataclasses
import difflib
import functools
import importlib
import json
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from jaxsel.errors import InputError, missing_extra

_ARTICLES = re.compile(r"\b(a|an|the)\b")
_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_CHRF_ORDER, _CHRF_BETA = 6, 2
_COMPARED_UNITS = 500


@dataclasses.dataclass(frozen=True)
class Scorer(abc.ABC):
    """An amount is a score from 0 to 1, or minus a number of errors."""

    normalises: bool = True

    @abc.abstractmethod
    def units(self, text: str) -> Any:
        """What is compared of a text, hashable and with a length. Equal units score alike."""

    @abc.abstractmethod
    def amounts(self, outputs: Sequence[Any], references: Sequence[Any]) -> np.ndarray:
        """[outputs, references] From the units of both."""

    def likeness(self, outputs: Sequence[Any]) -> np.ndarray:
        """[n, n] Each output's amount, if another were the reference. It need not be exact."""
        return self.amounts(outputs, outputs)

    def agreement(self, one: Any, other: Any) -> float:
        """From 0 to 1: how far two people's references are the same answer, from their units."""
        first, second = sorted(units[:_COMPARED_UNITS] for units in (one, other))
        return difflib.SequenceMatcher(None, first, second, autojunk=False).ratio()


class WordErrors(Scorer):
    def units(self, text: str) -> Any:
        if self.normalises:
            return tuple(_as_spoken(text).split())
        return tuple(filter(None, re.sub(r"\s\s+", " ", text).strip().split(" ")))  # as jiwer does

    def amounts(self, outputs: Sequence[Any], references: Sequence[Any]) -> np.ndarray:
        distance = _library("rapidfuzz.distance").Levenshtein.distance
        return -_library("rapidfuzz.process").cdist(outputs, references, scorer=distance, dtype=int)


class CharacterErrors(WordErrors):
    def units(self, text: str) -> str:
        return " ".join(_as_spoken(text).split()) if self.normalises else text.strip()


class ChrF(Scorer):
    def units(self, text: str) -> str:
        return "".join((unicodedata.normalize("NFC", text) if self.normalises else text).split())

    def amounts(self, outputs: Sequence[str], references: Sequence[str]) -> np.ndarray:
        against = [_library("sacrebleu").CHRF(references=[[text]]) for text in references]
        scores = [[each.corpus_score([text], None).score for each in against] for text in outputs]
        return np.array(scores) / 100

    def likeness(self, outputs: Sequence[str]) -> np.ndarray:
        """The same for all pairs at once, which is a hundred times faster."""
        letters = np.frombuffer("".join(outputs).encode("utf-32-le"), np.uint32).astype(np.uint64)
        lengths = np.array(list(map(len, outputs)))
        owners, ends = np.arange(len(outputs)).repeat(lengths), lengths.cumsum().repeat(lengths)
        grams, recalls, orders = np.zeros_like(letters), 0.0, 0
        for order in range(_CHRF_ORDER):
            grams = grams * np.uint64(0x9E3779B97F4A7C15) + np.roll(letters, -order)  # a hash
            is_whole, counts = np.arange(len(letters)) + order < ends, lengths - order
            shared = _overlaps(grams[is_whole], owners[is_whole], len(outputs))
            recalls += shared / counts.clip(min=1)
            orders += np.outer(counts > 0, counts > 0)
        recall = recalls / np.maximum(orders, 1)
        both = _CHRF_BETA**2 * recall.T + recall
        return (1 + _CHRF_BETA**2) * recall * recall.T / both.clip(min=1e-12)


class ExactMatch(Scorer):
    def units(self, text: str) -> Any:
        return tuple(_as_in_squad(text).split()) if self.normalises else text.strip()

    def amounts(self, outputs: Sequence[Any], references: Sequence[Any]) -> np.ndarray:
        return np.array([[ours == theirs for theirs in references] for ours in outputs], float)

    def agreement(self, one: Any, other: Any) -> float:
        return float(one == other)


class TokenF1(Scorer):
    def units(self, text: str) -> tuple[str, ...]:
        return tuple(sorted((_as_in_squad(text) if self.normalises else text).split()))

    def amounts(self, outputs: Sequence[Any], references: Sequence[Any]) -> np.ndarray:
        """Two empty texts agree."""
        bags, true_bags = ([Counter[str](u) for u in units] for units in (outputs, references))
        shared = np.array([[(ours & theirs).total() for theirs in true_bags] for ours in bags])
        sizes = np.add.outer(list(map(len, outputs)), list(map(len, references)))
        return np.where(sizes > 0, 2 * shared / sizes.clip(min=1), 1)


class SetF1(TokenF1):
    def units(self, text: str) -> tuple[str, ...]:
        members = (
            m if isinstance(m, str) else json.dumps(m, sort_keys=True) for m in _listed(text)
        )
        if self.normalises:
            members = (
                " ".join(unicodedata.normalize("NFC", m.casefold()).split()) for m in members
            )
        return tuple(sorted(set(members)))

    def agreement(self, one: Any, other: Any) -> float:
        return float(one == other)


@dataclasses.dataclass(frozen=True)
class OwnScorer(Scorer):
    function: Callable[[str, str], Any] | None = None
    scale: Sequence[float] = (0, 1)

    def units(self, text: str) -> str:
        return text

    def amounts(self, outputs: Sequence[str], references: Sequence[str]) -> np.ndarray:
        return np.array([[self._share(ours, theirs) for theirs in references] for ours in outputs])

    def likeness(self, outputs: Sequence[str]) -> np.ndarray:
        """An output may be no valid reference. Its likeness to any other is then 0."""
        self._require_function()
        found = np.eye(len(outputs))
        for row, column in np.ndindex(found.shape):
            with contextlib.suppress(InputError):
                found[row, column] = self._share(outputs[row], outputs[column])
        return found

    def _require_function(self) -> Callable[[str, str], Any]:
        if self.function is None:
            raise InputError(
                "this selection has a score of your own, whose code is not in the file. Give it "
                "with --score FILE.py, or as jaxsel.Selection(path, score=function)."
            )
        return self.function

    def _share(self, output: str, reference: str) -> float:
        function, (low, high) = self._require_function(), self.scale
        call = f"score({output!r:.60}, {reference!r:.60})"
        try:
            score = float(function(output, reference))
        except Exception as error:
            raise InputError(f"{call} failed: {type(error).__name__}: {error}") from error
        slack = 1e-6 * (high - low)  # as of a cosine that was rounded to just above 1
        if not low - slack <= score <= high + slack:
            raise InputError(f"{call} is {score:g}, which is off the scale {low:g}:{high:g}.")
        return min(max((score - low) / (high - low), 0.0), 1.0)


@functools.cache
def _library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise missing_extra("This metric", "text") from error


def _as_spoken(text: str) -> str:
    """In lower case, and with a space for any punctuation but an apostrophe."""
    text = unicodedata.normalize("NFC", text.lower()).replace("’", "'")
    return "".join(" " if c != "'" and unicodedata.category(c)[0] == "P" else c for c in text)


def _as_in_squad(text: str) -> str:
    return _ARTICLES.sub(" ", unicodedata.normalize("NFC", text.lower()).translate(_NO_PUNCTUATION))


def _listed(text: str) -> Iterable[Hashable]:
    """A list as JSON or Python writes it, or as a person types it."""
    text = text.strip()
    if not text.startswith(("[", "{", "(")) and text != "set()":
        return filter(None, map(str.strip, re.split(r"[,;\n]", text)))
    for parse in (json.loads, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            # NumPy prints no commas, and Python would join such texts into one.
            is_joined = parse is not json.loads and re.search(r"['\"]\s+['\"]", text)
            if not is_joined and isinstance(members := parse(text), list | tuple | set):
                return members
    raise InputError(f'{text!r:.60} is no list, such as ["a", "b"] or [].')


def _overlaps(grams: np.ndarray, owners: np.ndarray, size: int) -> np.ndarray:
    """[size, size] How many grams two owners share. One that both have twice counts twice."""
    distinct, numbers = np.unique(grams, return_inverse=True)
    cells = np.bincount(owners * len(distinct) + numbers, minlength=size * len(distinct))
    counts = cells.reshape(size, -1)
    most = counts.max(axis=0, initial=0)
    nth = np.arange(most.sum()) - (most.cumsum() - most).repeat(most)
    has_nth = (counts.repeat(most, axis=1) > nth).astype(np.float32)
    return has_nth @ has_nth.T
