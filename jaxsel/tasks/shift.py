"""Trains models on shifted mixtures of domains, and compares the strategies on them."""

import dataclasses
from pathlib import Path

import numpy as np

from jaxsel import config, console
from jaxsel.engine.results.result import compile_seconds
from jaxsel.formats.collection_folder import write_folder
from jaxsel.report.simulation import terminal
from jaxsel.report.simulation.folder import write_csv, write_figure, write_result
from jaxsel.report.studies import training
from jaxsel.report.studies.rankings import ranking_table
from jaxsel.tasks.common import Job, compare_strategies, describe
from jaxsel.zoo.images import load_images
from jaxsel.zoo.networks import ARCHITECTURES
from jaxsel.zoo.shift import DOMAINS, study_shift


def run(task: config.Shift, folder: Path) -> None:
    strategies = task.build_strategies()
    images = load_images(task.images.path, task.images.classes)
    networks = [task.network.build(name, len(images.class_names)) for name in ARCHITECTURES]
    job = Job(task, folder, describe(images))
    if not job.begin():
        return
    with console.progress_bars(list(ARCHITECTURES), task.mixtures) as progress:
        execution = job.execution(progress)
        shift = study_shift(images, networks, task.mixtures, task.epochs, task.seed, execution)
    data, protocol = shift.collection, task.protocol(shift.collection)
    result = compare_strategies(job, data, strategies, protocol, task.tuning_pools)

    assert data.probabilities is not None
    probabilities = data.probabilities[np.arange(data.num_items)].swapaxes(0, 1)
    columns = zip(data.predictions.T, probabilities, strict=True)
    per_item = {key: getattr(data, key) for key in ("labels", "item_ids", "embeddings")}
    by_domain = (
        dataclasses.replace(data.take(np.flatnonzero(shift.domains == name)), name=name)
        for name in DOMAINS
    )
    with job.results(compile_seconds([result])) as scratch:
        write_folder(
            scratch / data.name, data.model_names, data.class_names, columns, per_item, data.source
        )
        write_result(scratch, result, task.plots, task.pdf)
        write_csv(scratch / "models.csv", shift.models)
        if task.plots:
            write_figure(scratch, "shift", training.plot_shift(shift.models, data.title), task.pdf)
    console.stdout.print(training.shift_table(shift.models))
    console.stdout.print(ranking_table([data, *by_domain], top=5))
    terminal.print_result(result)
