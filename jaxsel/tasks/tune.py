"""Chooses Model Picker's ε."""

from pathlib import Path

from jaxsel import config, console
from jaxsel.engine.results.result import compile_seconds
from jaxsel.engine.runtime import cluster
from jaxsel.report.simulation import terminal
from jaxsel.report.simulation.folder import write_csv, write_result
from jaxsel.tasks.common import on_pools
from jaxsel.tuning.methods import Searcher


def run(task: config.Tune, folder: Path) -> None:
    job, collection, protocol = on_pools(task, folder)
    if not job.begin():
        return
    with console.progress_bars(["model_picker"], protocol.realisations) as progress:
        execution = job.execution(progress)
        searcher = Searcher(collection, protocol, execution, task.epsilon, task.subset_size)
        tuning = searcher.tune(task.tuning)
    if not cluster.is_first():
        return

    results = {f"{name}_": search for name, search in tuning.searches.items()}
    if tuning.check:
        results[""] = tuning.check
    choice = {
        "dataset": collection.name,
        "source": collection.source,
        "tuning": task.tuning,
        "epsilon": tuning.epsilon,
        "tuning_labels": tuning.labels,
        "total_labels": tuning.total_labels,
        "total_labels_to_stay": tuning.total_labels_to_stay,
        "thesis_labels": tuning.thesis_labels,
    }
    with job.results(compile_seconds(results.values())) as scratch:
        for prefix, result in results.items():
            write_result(scratch, result, task.plots, task.pdf, prefix)
        write_csv(scratch / "tuning.csv", [choice])
    terminal.print_tuning(task.tuning, tuning)
