"""A judge's scores beside the grades."""

import numpy as np
from scipy import special

from jaxsel.core.status import Judging

_FEWEST = 5  # outputs with both a score and a grade, to say anything of a model or of all


def judging(judge: np.ndarray, grades: np.ndarray, models: list[str], confidence: float) -> Judging:
    """Both tables [N, K] are in shares of the scale, with NaN for a gap."""
    excess = np.ma.masked_invalid(judge - grades)
    ours, theirs = grades[~excess.mask], judge[~excess.mask]
    is_enough = len(ours) >= _FEWEST
    varies = is_enough and np.ptp(ours) > 0 and np.ptp(theirs) > 0
    return Judging(
        favourite=models[np.ma.masked_invalid(judge).mean(axis=0).argmax()],
        compared=len(ours),
        correlation=round(float(np.corrcoef(ours, theirs)[0, 1]), 4) if varies else None,
        leniency=round(100 * float(excess.mean()), 4) if is_enough else None,
        flattered={models[k]: points for k, points in _flattered(excess, confidence)},
    )


def _flattered(excess: np.ma.MaskedArray, confidence: float) -> list[tuple[int, float]]:
    """Each model whose excess over its grades is clearly above the others', and by how much.

    It is a one-sided t-test for each model, and they share the level.
    """
    counts, found = excess.count(axis=0), []
    if len(tested := np.flatnonzero(counts >= _FEWEST)) < 2:
        return []
    means, variances = excess.mean(axis=0), excess.var(axis=0, ddof=1)
    # A few grades of pass or fail often have no spread at all.
    errors = np.maximum(variances, np.average(variances[tested], weights=counts[tested])) / counts
    for model in tested.tolist():
        others = tested[tested != model]
        lead = means[model] - means[others].mean()
        error = np.sqrt(errors[model] + errors[others].mean() / len(others))
        needed = special.stdtrit(counts[tested].sum() - 2, 1 - (1 - confidence) / len(tested))
        if lead > needed * error + 1e-9:
            found.append((model, round(100 * float(lead), 4)))
    return sorted(found, key=lambda each: -each[1])
