"""The grid of training policy against judging policy."""

import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from lender_ops.reporting.charts import WIDTH, svg
from lender_ops.servicing.findings import Grid

_SHADES = LinearSegmentedColormap.from_list("loss", ["#f4f6f8", "#d99a3d"])
_LEAST_SCALE = 0.004


@svg
def grids(shown: Sequence[Grid]) -> Figure:
    """Each cell is shaded by what it loses to the best model in its column."""
    figure = Figure((WIDTH, 1.15 + 0.5 * len(shown[0].auc)), layout="constrained")
    losses = [np.max(grid.auc, axis=0) - grid.auc for grid in shown]
    scale = max(_LEAST_SCALE, *(each.max() for each in losses))
    for axes, grid, lost in zip(figure.subplots(1, len(shown), squeeze=False)[0], shown, losses, strict=True):
        axes.pcolormesh(lost, cmap=_SHADES, vmin=0, vmax=scale, edgecolors="white", linewidth=2)
        for (row, column), loss in np.ndenumerate(lost):
            words = f"{grid.auc[row][column]:.4f}" + f"  (−{loss:.4f})" * bool(round(loss, 4))
            axes.text(
                column + 0.5,
                row + 0.5,
                words,
                ha="center",
                va="center",
                fontsize=8.5 if len(shown) * len(lost) < 6 else 7.5,
            )
        tops = (f"{_short(name)}\nceiling {top:.4f}" for name, top in zip(grid.judged_under, grid.ceiling, strict=True))
        axes.set_xticks(np.arange(len(lost)) + 0.5, list(tops))
        axes.set_yticks(np.arange(len(lost)) + 0.5, list(map(_short, grid.trained_under)))
        axes.set(xlabel="Judged under", ylabel="Trained under", ylim=(len(lost), 0))
        axes.set_title(f"{grid.title[:1].upper()}{grid.title[1:]}: AUC")
        axes.grid(False)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    return figure


def _short(name: str) -> str:
    return textwrap.shorten(name, 22, placeholder="…") if " " in name else name[:22]
