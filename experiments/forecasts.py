"""Bayes Picker's forecasts under the metrics other than accuracy."""

import dataclasses
import sys
from collections.abc import Iterator
from typing import Any

from experiments.output import Cell, cell, write_table
from experiments.study import Study
from jaxsel.data.catalogue import data_folder
from jaxsel.data.collection import Collection
from jaxsel.formats.loading import load
from jaxsel.strategies.bayes_picker import bayes_picker
from jaxsel.strategies.sampling import uniform

BINARY = ("bank_marketing", "defects_openstack", "match_amazon_google")


def other_metrics(study: Study) -> None:
    """F1 on pools of 1,800 and the mean absolute error on pools of 1,000, within 1 point or 1%."""
    cells = []
    for data in _real("probabilities", BINARY):
        votes = dataclasses.replace(data, name=f"{data.name}, votes", probabilities=None)
        for each in (votes, data):
            cells += _against_uniform(study, each, metric="f1", pool_size=1800)
    for data in _real("regression", ("bandgap", "m3")):
        cells += _against_uniform(study, data, metric="mae", pool_size=1000)
    write_table(study.folder / "other_metrics", "Bayes Picker under F1 and MAE", cells)


def _against_uniform(study: Study, data: Collection, **settings: Any) -> list[Cell]:
    settings |= {"realisations": 2 * study.realisations, "budget": 500, "tolerance": 1}
    result = study.run(data, [bayes_picker(), uniform()], **settings)
    ours, theirs = (result.gaps(name)[:, :200].mean() for name in result.runs)
    row = result.summary()[0]
    figures = {"gap": ours, "uniform's gap": theirs, "ratio": ours / theirs}
    figures |= {key: row[key] for key in ("stop_share", "stop_labels", "stop_correct")}
    return [cell(data, key, value) for key, value in figures.items()]


def _real(folder: str, names: tuple[str, ...]) -> Iterator[Collection]:
    for name in names:
        if (path := data_folder() / folder / f"{name}.npz").exists():
            yield load(path)
        else:
            print(f"  {name}: left out, not in $JAXSEL_DATA/{folder}", file=sys.stderr)
