"""Charts of disparity."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from lender_ops.fairness.findings import GroupRate, Search
from lender_ops.reporting.charts import AMBER, GREY, NAVY, PALE, RED, WIDTH, svg

_MOST_ROWS = 30


@svg
def ratios(groups: Sequence[GroupRate], threshold: float) -> Figure:
    shown = sorted(groups, key=lambda each: each.air or 0)[:_MOST_ROWS]
    figure = Figure((WIDTH, 0.9 + 0.24 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for row, each in enumerate(shown):
        assert each.air is not None and each.low is not None and each.high is not None
        colour, shape = (RED, "D") if each.status == "fail" else (NAVY, "o")
        axes.plot([each.low, each.high], [row, row], color=colour, linewidth=1.5)
        axes.plot(list(each.estimators.values()), [row] * len(each.estimators), "|", color=colour, markersize=8)
        axes.plot(each.air, row, shape, color=colour, markersize=5)
    axes.axvline(1, color=GREY, linewidth=1, label="Parity")
    axes.axvline(threshold, color=RED, linewidth=1, linestyle="--", label=f"Threshold, {threshold:g}")
    axes.set_yticks(range(len(shown)), [f"{each.attribute}: {each.group}"[:52] for each in shown])
    axes.set(
        ylim=(len(shown) - 0.4, -0.6), xlim=(None, min(axes.get_xlim()[1], max(2, *(each.air or 0 for each in shown))))
    )
    axes.set_title("Approval ratio, with its 95% interval" + f" (the lowest {_MOST_ROWS})" * (len(groups) > _MOST_ROWS))
    axes.tick_params(axis="y", length=0)
    figure.legend(loc="outside right center")
    return figure


@svg
def frontier(found: Search) -> Figure:
    figure = Figure((WIDTH, 3.2), layout="constrained")
    axes, full = figure.subplots(), found.candidates[0]
    axes.axhspan(full.auc - found.tolerance, full.auc, color=PALE, linewidth=0, label="Within the tolerance")
    best = sorted((each.air, each.auc) for each in found.candidates if each.on_frontier)
    axes.plot(*zip(*best, strict=True), color=NAVY, linewidth=1, label="Frontier")
    for number, each in enumerate(found.candidates, 1):
        colour, shape = (AMBER, "D") if each.is_alternative else (NAVY, "o")
        axes.plot(each.air, each.auc, shape, color=colour, markersize=5)
        axes.annotate(str(number), (each.air, each.auc), (4, 4 if number % 2 else -10), textcoords="offset points")
    axes.set(xlabel=f"Approval ratio of {found.attribute} {found.group}"[:90], ylabel="AUC")
    axes.margins(0.08, 0.12)
    axes.set_title("Accuracy against disparity")
    figure.legend(loc="outside right center")
    return figure
