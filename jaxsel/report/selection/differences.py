"""The difference between two models' values, as people know the metric."""

from jaxsel.kinds.registry import METRICS


def subject(metric_name: str, model: str, other: str) -> str:
    if METRICS[metric_name].reads_pairs:
        return f"The share of {model} in its votes against {other}, less a half,"
    return f"The {METRICS[metric_name].in_words()} of {model} minus that of {other}"


def as_shown(metric_name: str, lead: float, *bounds: float) -> list[str]:
    """A lead with its unit, and then its bounds from the lowest. Under a loss, lower is better."""
    metric = METRICS[metric_name]
    form, unit = ("+.3g", "") if metric.is_loss else ("+.2f", metric.gap_sign() or " points")
    sign = -1 if metric.is_negated() else 1
    ends = sorted(sign * bound + 0.0 for bound in bounds)
    return [f"{sign * lead + 0.0:{form}}{unit}", *(f"{end:{form}}" for end in ends)]
