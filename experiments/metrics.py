"""The confirmation and the refutation under each metric: how often they err, and what they cost."""

import dataclasses
from typing import Any, Literal

import jax
import numpy as np

from experiments.output import Cell, cell, write_table
from experiments.study import Study, real_collections
from jaxsel.certainty.attempts import attempt_at
from jaxsel.certainty.bets import Draw
from jaxsel.certainty.draws import draw_batch
from jaxsel.certainty.evidence import testable
from jaxsel.core.claim import Claim
from jaxsel.core.metric import Metric
from jaxsel.data.pool import Pool, only
from jaxsel.kinds.kind import evidence_for
from jaxsel.kinds.registry import METRICS
from jaxsel.strategies.bayes_picker import bayes_picker

TESTED = ("accuracy", "f1", "balanced_accuracy", "roc_auc", "cost", "log_loss", "mae")
_DRAWN = 0.85  # of the items on which the models differ; counting would decide the very end


@dataclasses.dataclass(frozen=True)
class Trap:
    """A simulated pool on which model 1 beats the candidate, model 0."""

    metric: Metric
    outputs: np.ndarray
    labels: np.ndarray
    rival_wins: np.ndarray  # [N]

    @property
    def gap(self) -> float:
        """In points, or in percent of a loss."""
        totals = self.metric.totals(self.outputs, self.labels)
        return self.metric.gaps(self.metric.value(totals)[:2])[0]

    def share(self, *arguments: Any, **options: Any) -> float:
        return float(self.verdicts(*arguments, **options).mean())

    def verdicts(
        self,
        verdict: Literal["confirmed", "refuted"],
        tolerance: float,
        runs: int,
        withheld: float = 0.1,
        against: int | None = None,
        slices: int = 1,
    ) -> np.ndarray:
        """[runs] Whether each attempt has this verdict, when some answers against it are missing.

        The bets remember their best moment, so one look at the end stands for a look after every
        label. Until it comes, a late answer is a skip. Afterwards it is as if none were withheld.
        """
        size, is_contrary = len(self.labels), self.rival_wins == (verdict == "confirmed")
        is_answered = ~is_contrary | (np.random.default_rng(0).random(size) >= withheld)
        in_items, everything = tolerance * size / 100, np.ones(size, bool)
        span = testable(evidence_for(self.metric, self.outputs, self.labels)).gains(0).span
        in_items = np.floor(in_items) if self.metric.resolution else in_items
        claim = Claim(in_items, 0.95, against=against, slices=slices)
        is_open = np.ones(span.shape[1], bool)
        is_open[: self.outputs.shape[1]] = claim.rivals(self.outputs.shape[1])
        count = int(_DRAWN * span[:, is_open].any(axis=1).sum())
        keys = jax.random.split(jax.random.key(0), runs)
        drawn = jax.vmap(lambda key: draw_batch(span, everything, is_open, key, count)[1])(keys)

        def is_reached(items: np.ndarray, scales: np.ndarray) -> bool:
            known = only(self.labels, np.isin(np.arange(size), items) & is_answered)
            evidence = evidence_for(self.metric, self.outputs, known)
            draws = list(map(Draw, items, scales))
            test = attempt_at(evidence, 0, claim, settled=~everything, draws=draws)
            return test.is_confirmed if verdict == "confirmed" else test.is_refuted

        return np.array(list(map(is_reached, *jax.device_get(drawn))))


def trap(name: str, with_flawless_model: bool = False) -> Trap:
    """The rival wins a lot on a few positives, and loses a little on many negatives.

    Some positives are missed by both, and they decide what a ratio is divided by.
    """
    kinds = {  # the label, the two models' scores, and the number of items
        "the rival finds it": (1, 0.02, 0.9, 50),
        "the candidate finds it": (1, 0.9, 0.3, 20),
        "the rival's false alarm": (0, 0.3, 0.6, 35),
        "the candidate's false alarm": (0, 0.6, 0.3, 30),
        "both find it": (1, 0.8, 0.8, 20),
        "both miss it": (1, 0.1, 0.1, 10),
        "both reject it": (0, 0.1, 0.1, 35),
    }
    table = np.array(list(kinds.values()))
    rows = np.repeat(table[:, :3], table[:, 3].astype(int), axis=0)
    labels, scores = rows[:, 0], rows[:, 1:]
    if with_flawless_model:
        scores = np.c_[scores, labels.clip(0.01, 0.99)]
    rival_wins = abs(scores[:, 1] - labels) < abs(scores[:, 0] - labels)
    metric = METRICS[name](2, positive=1, cost_matrix=((0, 1), (2, 0)))
    if metric.reads_numbers:
        return Trap(metric, scores, labels, rival_wins)
    classes, probabilities = 1 * (scores > 0.5), np.stack([1 - scores, scores], axis=2)
    pool = Pool(predictions=classes, groups=classes, num_classes=2, probabilities=probabilities)
    return Trap(metric, metric.outputs(pool), labels.astype(int), rival_wins)


def misleading_metrics(study: Study) -> None:
    """The tolerance is set a hair from the candidate's true gap, so that each verdict is wrong."""
    runs, cells = 20 * study.realisations, []
    for name in TESTED:
        pool = trap(name)
        for answers, withheld in {"all answered": 0, "10% withheld": 0.1}.items():
            shares = {
                "confirmed": pool.share("confirmed", 0.999 * pool.gap, runs, withheld),
                "refuted": pool.share("refuted", 1.001 * pool.gap, runs, withheld),
            }
            cells += [
                Cell(name, f"{verdict}, {answers}", 100 * share, source="simulated")
                for verdict, share in shares.items()
            ]
    title = f"Percent of wrong verdicts at δ = 0.05, on simulated pools, {runs:,} runs each"
    write_table(study.folder / "misleading_metrics", title, cells)


def confirming_metrics(study: Study) -> None:
    """Labels to confirm Bayes Picker's choice on a whole collection, within 1 point or 1%."""
    binary = real_collections("probabilities", ("bank_marketing", "match_amazon_google"))
    jobs = [(data, name) for data in binary for name in TESTED[1:4]]
    jobs += [(data, "mae") for data in real_collections("regression", ("bandgap", "m3"))]
    cells = []
    for data, metric in jobs:
        whole: dict[str, Any] = {
            "pool_size": data.num_items,
            "budget": 600,
            "realisations": 6,
            "batch": 20,
        }
        result = study.run(
            data, [bayes_picker()], metric=metric, tolerance=1, confirm=True, **whole
        )
        (row,) = result.summary()
        for key in ("stop_labels", "confirm_labels", "confirm_share"):
            cells.append(cell(data, f"{metric}: {key}", row[key]))
    write_table(study.folder / "confirming_metrics", "Labels to confirm, by metric", cells)
