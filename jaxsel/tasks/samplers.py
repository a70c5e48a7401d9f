"""Measures how far each sampler's trials mislead, on a tabular benchmark."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxsel import config, console
from jaxsel.report.simulation.folder import write_csv, write_figure
from jaxsel.report.studies import samplers
from jaxsel.tasks.common import Job, describe
from jaxsel.trials import benchmarks, measures
from jaxsel.trials.study import run_study

FORMAT = 1


def run(task: config.Samplers, folder: Path) -> None:
    table = task.table
    if table.path is None:
        benchmark = benchmarks.nats_bench()
    else:
        benchmark = benchmarks.read_benchmark(
            Path(table.path).expanduser(), table.group, table.score, table.factors, table.weight
        )
    job = Job(task, folder, describe(benchmark, samplers.note(benchmark)))
    if not job.begin():
        return
    with console.progress_bars(task.samplers, task.repetitions) as progress:
        execution = job.execution(progress)
        study = run_study(
            benchmark, task.samplers, task.trials, task.repetitions, task.seed, execution
        )

    rows = measures.summary(study)
    tried: dict[str, Any] = {f"{name}/{trials}": t for (name, trials), t in study.tried.items()}
    with job.results(study.compile_seconds) as scratch:
        write_csv(scratch / "summary.csv", rows)
        np.savez_compressed(scratch / "trials.npz", format=FORMAT, **tried)
        if task.plots:
            write_figure(scratch, "samplers", samplers.plot(benchmark, rows), task.pdf)
    console.stdout.print(samplers.summary_table(benchmark, rows))
