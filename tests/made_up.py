"""Results that are built from arrays, so that their truth is known and no simulation has to run."""

import numpy as np

import jaxsel


def result(settles, budget=100, *, dataset="made up", source="real", grids=None, **protocol):
    """Each run is a point off until it settles, after `settles[strategy]` [R] or [R, V] labels."""
    runs = {}
    for name, labels in settles.items():
        labels = np.reshape(labels, (len(labels), -1, 1))
        runs[name] = jaxsel.Runs(
            strategy=name,
            variants=(grids or {}).get(name, [{}]),
            recommended=(np.arange(budget + 1) < labels).astype(np.int16),
            compile_seconds=0,
            run_seconds=0,
        )
    size = len(labels)
    return jaxsel.Result(
        dataset=dataset,
        source=source,
        sha256=dataset,
        protocol=jaxsel.Protocol(realisations=size, pool_size=budget, budget=budget, **protocol),
        model_gaps=np.tile([0.0, 1.0], (size, 1)),
        runs=runs,
    )


def epsilons(*values):
    return [{"epsilon": value} for value in values]
