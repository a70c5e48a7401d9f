"""Compares strategies on a labelled collection."""

from pathlib import Path

from jaxsel import config
from jaxsel.engine.results.result import compile_seconds
from jaxsel.engine.runtime import cluster
from jaxsel.report.simulation import terminal
from jaxsel.report.simulation.folder import write_result
from jaxsel.tasks.common import compare_strategies, on_pools


def run(task: config.Simulate, folder: Path) -> None:
    strategies = task.build_strategies()
    job, collection, protocol = on_pools(task, folder)
    if not job.begin():
        return
    result = compare_strategies(job, collection, strategies, protocol, task.tuning_pools)
    if cluster.is_first():
        with job.results(compile_seconds([result])) as scratch:
            write_result(scratch, result, task.plots, task.pdf)
        terminal.print_result(result)
