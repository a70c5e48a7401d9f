"""Several seeds' results as one."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsel.engine.results.result import Result
from jaxsel.engine.results.runs import Runs

_TRACED = ("picks", "scores", "records")


def pooled(results: Sequence[Result]) -> Result:
    """All pools of results that differ only in their seeds, without their traces."""
    first = results[0]
    gaps = np.concatenate([result.model_gaps for result in results])
    return dataclasses.replace(
        first,
        protocol=dataclasses.replace(first.protocol, realisations=len(gaps), trace=False),
        model_gaps=gaps,
        runs={name: _pooled([result.runs[name] for result in results]) for name in first.runs},
        search=None,
    )


def _pooled(parts: Sequence[Runs]) -> Runs:
    # Where tuning chose the fixed value, one variant is both the choice and its rival.
    count = max(len(part.variants) for part in parts)
    places = [np.arange(count).clip(max=len(part.variants) - 1) for part in parts]
    placed = list(zip(parts, places, strict=True))
    fields: dict[str, Any] = {
        key: np.concatenate([getattr(part, key)[:, own] for part, own in placed])
        for key, value in vars(parts[0]).items()
        if isinstance(value, np.ndarray) and key not in _TRACED
    }
    # Each seed may have tuned its own value. Only the settings that all of them share are named.
    by_variant = zip(*([part.variants[v] for v in own] for part, own in placed), strict=True)
    fields["variants"] = [
        {key: value for key, value in same[0].items() if all(v[key] == value for v in same)}
        for same in by_variant
    ]
    return dataclasses.replace(parts[0], **fields, picks=None, scores=None, records=None)
