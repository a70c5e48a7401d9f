"""Table 1 and Figures 1 and 2 of "Trustworthy model evaluation on a budget".

One more table checks our TPE against Optuna's.
"""

import functools
import multiprocessing

import numpy as np

from experiments.output import Cell, panels, save, write_table
from experiments.study import Study
from jaxsel.engine.runtime.chunks import Execution
from jaxsel.report.studies import samplers
from jaxsel.trials import measures
from jaxsel.trials import study as trials
from jaxsel.trials.benchmarks import nats_bench

_POOLED = ((2, 4, 8), (16, 32), (64, 128))
_MEASURES = {
    "mean_error_absolute": "mean",
    "best_error_absolute": "best",
    "sampling_bias": "bias %",
}
# By measure, then by pool of budgets. The paper heads its variance sampler's column "GP_UCB".
_PUBLISHED = {
    "random": ((2.08, 1.33, 0.56), (3.64, 1.21, 0.78), (-31.54, -2.45, 0.68)),
    "tpe": ((2.00, 2.82, 3.58), (4.10, 1.15, 0.76), (-1.19, 46.71, 263.01)),
    "gp_variance": ((4.49, 20.91, 26.61), (5.78, 3.88, 4.29), (-25.70, -31.36, -26.82)),
}

benchmark = functools.cache(nats_bench)


@functools.cache
def _run(study: Study) -> trials.Study:
    budgets, execution = sum(_POOLED, ()), Execution(checkpoints=study.folder / "runs")
    return trials.run_study(
        benchmark(), trials.SAMPLERS, budgets, 2 * study.realisations, 0, execution
    )


def budget_table_1(study: Study) -> None:
    rows = {(row["sampler"], row["trials"]): row for row in measures.summary(_run(study))}
    cells = []
    for name in trials.SAMPLERS:
        for pool, budgets in enumerate(_POOLED):
            title = f"{name}, {budgets[0]}–{budgets[-1]} trials"
            for place, (key, heading) in enumerate(_MEASURES.items()):
                ours = float(np.mean([rows[name, budget][key] for budget in budgets]))
                theirs = _PUBLISHED[name][place][pool] if name in _PUBLISHED else None
                cells.append(Cell(title, heading, ours, theirs, source=benchmark().source))
    title = f"Table 1: absolute errors and sampling bias on {benchmark().title}"
    write_table(study.folder / "budget_table_1", title, cells)


def budget_figures(study: Study) -> None:
    table, run = benchmark(), _run(study)
    save(samplers.plot(table, measures.summary(run)), study.folder / "budget_figure_2")
    figure, all_axes = panels(f"Figure 1: where 128 trials go on {table.title}", 2)
    quality = table.scores.argsort().argsort() / len(table.scores) * 100
    for axes, name in zip(all_axes, ("random", "tpe"), strict=True):
        rows = run.tried[name, 128][0]
        for group, label in enumerate(table.group_names):
            own = np.flatnonzero(table.groups[rows] == group)
            mean = f"mean {table.scores[rows[own]].mean():.1f}, in truth {table.means[group]:.1f}"
            axes.plot(own + 1, quality[rows[own]], "o", label=f"{label}: {mean}")
        axes.set(title=name, xlabel="Trial", ylabel="Percentile of its score", ylim=(-22, 103))
        axes.set_yticks(range(0, 101, 25))
        axes.legend(loc="lower right", frameon=False)
    save(figure, study.folder / "budget_figure_1")


def against_optuna(study: Study) -> None:
    from experiments.optuna_baseline import tpe_rows

    jobs = [(benchmark(), seed, 128) for seed in range(2 * study.realisations)]
    with multiprocessing.get_context("spawn").Pool() as workers:
        theirs = np.array(workers.starmap(tpe_rows, jobs))
    cells = []
    for budget in _POOLED[-1]:
        for name, rows in (("ours", _run(study).tried["tpe", 128]), ("Optuna's", theirs)):
            found = measures.measure(benchmark(), rows[:, :budget])
            for key in ("mean_error", "best_error", "sampling_bias"):
                interval = f"{found[f'{key}_low']:.3g} to {found[f'{key}_high']:.3g}"
                cells.append(Cell(f"{name}, {budget} trials", key, found[key], interval=interval))
    write_table(study.folder / "optuna", f"TPE on {benchmark().title}", cells)
