"""Tunes a residual network's learning rate and batch size, at random and by TPE."""

from pathlib import Path

from jaxsel import config, console
from jaxsel.data.collection import titled
from jaxsel.errors import require_count
from jaxsel.report.simulation.folder import write_csv, write_figure
from jaxsel.report.studies import training
from jaxsel.tasks.common import Job, describe
from jaxsel.zoo import selection_bias
from jaxsel.zoo.images import load_images


def run(task: config.Bias, folder: Path) -> None:
    require_count("repetitions", task.repetitions, least=2)
    images = load_images(task.images.path, task.images.classes)
    network = task.network.build("resnet", len(images.class_names))
    job = Job(task, folder, describe(images))
    if not job.begin():
        return
    seeds = range(task.seed, task.seed + task.repetitions)
    with console.progress_bars(["trials"], task.trials) as progress:
        execution = job.execution(progress)
        trials = selection_bias.study_bias(
            images, network, task.epochs, task.trials, seeds, execution
        )

    about = {"dataset": images.name, "source": images.source}
    rows = [about | row for row in selection_bias.summary(trials)]
    with job.results() as scratch:
        write_csv(scratch / "summary.csv", rows)
        write_csv(scratch / "trials.csv", trials)
        if task.plots:
            title = titled(images.name, images.source)
            write_figure(scratch, "bias", training.plot_bias(trials, title), task.pdf)
    console.stdout.print(training.bias_table(rows))
