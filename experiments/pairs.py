"""The test against one rival: how often it errs, and the labels that it saves."""

import dataclasses
import functools

import jax
import numpy as np

from experiments.metrics import TESTED, trap
from experiments.output import Cell, cell, write_table
from experiments.study import Study, collection
from jaxsel.certainty.attempts import play
from jaxsel.certainty.evidence import Evidence
from jaxsel.core.claim import Claim, tolerance_in_items
from jaxsel.data.pool import only
from jaxsel.kinds.classes.accuracy import Accuracy
from jaxsel.kinds.kind import evidence_for

_COLLECTIONS = "pacs", "emotion", "cifar10_30", "imagenet_v2_27"
_BATCH = 20


def misleading_pairs(study: Study) -> None:
    """A third model is always right, and must neither refute the candidate nor help it."""
    runs, cells = 20 * study.realisations, []
    for name in TESTED:
        pool = trap(name, with_flawless_model=True)
        shares = {
            "confirmed": pool.share("confirmed", 0.999 * pool.gap, runs, against=1),
            "refuted": pool.share("refuted", 1.001 * pool.gap, runs, against=1),
        }
        cells += [Cell(name, key, 100 * share, source="simulated") for key, share in shares.items()]
    title = f"Percent of wrong verdicts against one rival, on simulated pools, {runs:,} runs each"
    write_table(study.folder / "misleading_pairs", title, cells)


def confirming_pairs(study: Study) -> None:
    """The best model of a whole collection is confirmed within 0.5 points, from no labels."""
    cells = []
    for data in map(collection, _COLLECTIONS):
        assert data.labels is not None
        ranked = np.argsort(-(data.predictions == data.labels[:, None]).sum(axis=0)).tolist()
        claim = Claim(tolerance_in_items(0.5, 0.95, data.num_items), 0.95)
        evidence = functools.partial(_evidence, data.predictions, data.labels)
        rivals = {"all": None, "the runner-up": ranked[1], "the median": ranked[len(ranked) // 2]}
        for name, against in rivals.items():
            attempt = functools.partial(
                play,
                evidence,
                ranked[0],
                dataclasses.replace(claim, against=against),
                settled=np.zeros(data.num_items, bool),
                batch=_BATCH,
            )
            labels = [attempt(key=jax.random.key(n))[1] for n in range(study.realisations // 10)]
            cells.append(cell(data, f"against {name}", float(np.mean(labels))))
    write_table(study.folder / "confirming_pairs", "Mean labels to confirm the best model", cells)


def _evidence(predictions: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> Evidence:
    return evidence_for(Accuracy(), predictions, only(labels, asked))
