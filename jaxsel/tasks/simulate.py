"""Compares strategies on a labelled collection."""

from pathlib import Path

from jaxsel import config, console
from jaxsel.engine import cluster
from jaxsel.engine.results import compile_seconds
from jaxsel.engine.simulation import compare
from jaxsel.report import terminal
from jaxsel.report.folder import write_result
from jaxsel.tasks.common import on_pools


def run(task: config.Simulate, folder: Path) -> None:
    strategies = task.build_strategies()
    job, collection, protocol = on_pools(task, folder)
    if not job.begin():
        return
    with console.progress_bars(list(task.strategies), protocol.realisations) as progress:
        result = compare(collection, strategies, protocol, job.execution(progress))
    if cluster.is_first():
        with job.results(compile_seconds([result])) as scratch:
            write_result(scratch, result, task.plots)
        console.stdout.print(terminal.summary_table(result))
