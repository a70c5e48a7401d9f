"""Bayes Picker on the five collections of references, and the confirmation on misleading pools."""

import functools
from collections.abc import Iterator

import jax
import numpy as np

from experiments.graded import stops
from experiments.output import Cell, cell, write_table
from experiments.study import Study
from jaxsel.certainty.bets import Attempt, attempt_level
from jaxsel.certainty.draws import run_to_end
from jaxsel.certainty.evidence import testable
from jaxsel.data.catalogue import data_folder
from jaxsel.data.collection import Collection
from jaxsel.formats.hints import Hints
from jaxsel.formats.sources import from_table
from jaxsel.formats.tables.table import Table
from jaxsel.kinds.references import scoring
from jaxsel.kinds.references.evidence import evidence_for
from jaxsel.kinds.registry import METRICS
from jaxsel.loader import load
from jaxsel.strategies.bayes_picker import bayes_picker
from jaxsel.strategies.sampling import uniform

METRIC_OF = {
    "wmt24_ende": "chrf",
    "wmt24_encs": "chrf",
    "librispeech": "wer",
    "nq_open": "token_f1",
    "conll03_ner": "set_f1",
}
_POOL, _FIRST, _ITEMS = 800, 100, 200


def reference_gaps(study: Study) -> None:
    cells, ratios, right = [], [], []
    for data in _collections():
        run = functools.partial(
            study.run, data, realisations=2 * study.realisations, pool_size=_POOL, tolerance=0.5
        )
        ours, plain = run([bayes_picker()]), run([uniform()], budget=_FIRST)
        gap, plain_gap = ours.gaps("bayes_picker")[:, :_FIRST].mean(), plain.gaps("uniform").mean()
        spent, is_right = stops(ours)
        figures = {"uniform": plain_gap, "ours": gap, "ratio": gap / plain_gap}
        figures |= {"median at the stop": np.median(spent), "right": is_right.mean()}
        cells += [cell(data, name, value) for name, value in figures.items()]
        ratios.append(gap / plain_gap)
        right.append(is_right)
    cells.append(Cell("All", "ratio", float(np.exp(np.log(ratios).mean()))))
    cells.append(Cell("All", "right", float(np.mean(right))))
    title = "The mean gap over the first 100 references, and the 95% stop within half a point"
    write_table(study.folder / "reference_gaps", title, cells)


def _collections() -> Iterator[Collection]:
    for name, metric in METRIC_OF.items():
        if (path := data_folder() / "references" / f"{name}.csv.gz").exists():
            yield load(path, metric=metric)


def traps() -> dict[str, dict[str, list[str]]]:
    """In each, the model named candidate is beaten by the one named rival."""
    truth = [f"one two three {item}" for item in range(_ITEMS)]
    wrong = [f"one five six {item}" for item in range(_ITEMS)]
    copied = [wrong[n] if n % 10 < 4 else truth[n] for n in range(_ITEMS)]
    alone = [f"one nine ten {n}" if n % 10 > 6 else truth[n] for n in range(_ITEMS)]
    long = [f"{text} {'word ' * 30 * (n < 10)}" for n, text in enumerate(truth)]
    return {
        "Most models copy one wrong output": {
            "label": truth,
            "rival": alone,
            **dict.fromkeys(["candidate", "copy", "second copy"], copied),
        },
        "The candidate often wins a little, and seldom loses all": {
            "label": long,
            "candidate": ["" if n < 10 else text for n, text in enumerate(long)],
            "rival": [f"{text} uh" if n % 4 == 0 else text for n, text in enumerate(long)],
        },
    }


def wrong_confirmations(columns: dict[str, list[str]], name: str, runs: int) -> float:
    """The tolerance is a hair under the candidate's true gap."""
    metric = METRICS[name]()
    data = from_table("trap", Table.from_columns(columns), Hints(metric=type(metric)))
    data = scoring.prepared(data, type(metric))
    labels = scoring.truth(data, np.arange(_ITEMS), type(metric))
    evidence = testable(evidence_for(metric, metric.outputs(data.pool()), labels))
    candidate = data.model_names.index("candidate")
    gap = -evidence.final_lead(candidate).least.min()
    tolerant = evidence.tolerant_gains(candidate, gap * (1 - 1e-3))
    assert gap > 0 and tolerant
    attempt = Attempt(tolerant[0], tolerant[1], 0, attempt_level(0.05, 1))
    play = functools.partial(run_to_end, attempt, np.ones(_ITEMS, bool))
    return float(jax.lax.map(play, jax.random.split(jax.random.key(0), runs))[0].mean())


def misleading_references(study: Study) -> None:
    runs = 20 * study.realisations
    cells = [
        Cell(trap, metric, 100 * wrong_confirmations(columns, metric, runs), source="simulated")
        for trap, columns in traps().items()
        for metric in ("wer", "cer", "chrf")
    ]
    title = f"Percent of wrong confirmations at δ = 0.05, on simulated pools, {runs:,} runs each"
    write_table(study.folder / "misleading_references", title, cells)
