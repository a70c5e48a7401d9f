"""`jaxsel.plot`, for simulations and for selections."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxsel.engine.results.result import Result
from jaxsel.errors import InputError
from jaxsel.live.selection import Selection
from jaxsel.report.selection import figures as of_selections
from jaxsel.report.simulation import figures as of_simulations


def plot(
    result: Result | Sequence[Result] | Mapping[str, Result] | Selection,
    *,
    strategies: str | Sequence[str] | None = None,
    measure: str | None = None,
    axes: Axes | Sequence[Axes] | np.ndarray | None = None,
    log: bool = False,
) -> dict[str, Figure]:
    """Figures by name.

    Of a simulation, "success" and "gap" compare the strategies, and "NAME_grid" one's variants. Of
    a selection, "gap" shows the leading models, and "confidence" how the verdict formed.

    Args:
        result: A selection, a result, or several results to draw as panels. The keys of a dict are
            their titles.
        strategies: The names of those to draw. By default, all.
        measure: The name of a figure, to draw only that one.
        axes: Your own axes, one for each result. They get the first figure, or the named one.
        log: Whether labels are on a logarithmic scale.
    """
    if not isinstance(result, Selection):
        return of_simulations.plot(
            result, strategies=strategies, measure=measure, axes=axes, log=log
        )
    if strategies is not None or not isinstance(axes, Axes | None):
        raise InputError("a selection is drawn without strategies, and on at most one axes.")
    return of_selections.plot(result, measure, axes, log)
