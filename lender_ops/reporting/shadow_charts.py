"""The shadow world's charts."""

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from lender_ops.book.calendar import month_name, month_of
from lender_ops.moments import day_of
from lender_ops.reporting.charts import AMBER, BLUE, GREY, NAVY, PALE, RED, WIDTH, svg
from lender_ops.results import Estimate
lazy from lender_ops.shadow.dry_run import DryRun
lazy from lender_ops.shadow.outputs import Frontier, WhatIf

_LINES = ((GREY, ":", "x"), (NAVY, "-", "o"), (BLUE, "--", "s"), (RED, "-.", "^"), (AMBER, "--", "D"))
_HEAT = LinearSegmentedColormap.from_list("heat", ["#ffffff", "#f6dfc0", "#dd8a7d"])


@svg
def frontier(found: Frontier) -> Figure:
    """A panel for each correction, so that a dozen lines can be told apart."""
    curves, target = [each for each in found.curves if not each.is_truth_reference], found.map.target
    figure = Figure((WIDTH, 0.4 + 1.35 * (rows := -(-len(curves) // 5))), layout="constrained")
    panels = figure.subplots(rows, 5, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, curve in zip(panels, curves, strict=False):
        severity, (ece, low, high) = (
            [s.severity for s in curve.steps],
            np.array([[*vars(s.ece).values()] for s in curve.steps]).T,
        )
        axes.fill_between(severity, low, high, color=PALE, linewidth=0)
        axes.plot(severity, ece, color=NAVY, marker="o", markersize=3)
        axes.axhline(target, color=RED, linestyle="--", linewidth=1)
        axes.set_title(curve.correction[:24], fontsize=8.5)
        if ece.min() > (top := _top(found)):
            axes.text(0.5, top * 0.7, f"off the scale:\n{ece.min():.0%} or more", ha="center", va="center", color=GREY)
    panels[0].set(ylim=(0, _top(found)), xticks=[0, 0.5, 1])
    panels[0].yaxis.set(major_formatter=PercentFormatter(1, 0), major_locator=MaxNLocator(4, steps=[1, 2, 5, 10]))
    for axes in panels[len(curves) :]:
        axes.set_axis_off()
    figure.supxlabel("Severity of selection", fontsize=9)
    return figure


def _top(found: Frontier) -> float:
    """One correction that is far worse than the rest must not flatten them."""
    peaks = sorted(max(step.ece.value for step in curve.steps) for curve in found.curves)
    return 1.1 * max(2 * found.map.target, peaks[-2])


@svg
def the_map(found: Frontier) -> Figure:
    atlas, position = found.map, found.position
    names = [found.wall.correction, "Heckman", *list(atlas.lotteries)[len(atlas.lotteries) // 2 :][:1]]
    figure = Figure((WIDTH, 2.9), layout="constrained")
    depths, confoundings = atlas.depths, atlas.confoundings
    for place, (axes, name) in enumerate(zip(figure.subplots(1, len(names), sharey=True), names, strict=True)):
        eces = atlas.grid([cell.ece[name] for cell in atlas.cells]).T
        axes.pcolormesh(
            range(len(depths)),
            range(len(confoundings)),
            eces,
            cmap=_HEAT,
            vmin=atlas.target / 2,
            vmax=3 * atlas.target,
            edgecolors=PALE,
            linewidth=0.5,
        )
        for (row, column), ece in np.ndenumerate(eces):
            axes.text(
                column, row, f"{100 * ece:.1f}", ha="center", va="center", weight="bold" if ece > atlas.target else None
            )
        if position:
            x, dial = float(np.interp(position.cutoff_depth, depths, range(len(depths)))), position.hidden_confounding
            low, high = (
                np.interp([dial.low, dial.high], confoundings, range(len(confoundings)))
                if isinstance(dial, Estimate)
                else (0, len(confoundings) - 1)
            )
            axes.bar(
                x,
                high - low + 0.7,
                0.8,
                low - 0.35,
                fill=False,
                edgecolor=NAVY,
                linewidth=2,
                linestyle="-" if isinstance(dial, Estimate) else ":",
            )
        axes.set_xticks(range(len(depths)), [f"{each:g}" for each in depths])
        axes.set_yticks(range(len(confoundings)), [f"{each:g}" for each in confoundings])
        axes.set(xlabel="Cutoff depth (lost overlap)", ylabel="Hidden confounding" * (not place))
        axes.set_title(name)
        axes.grid(False)
    return figure


@svg
def generations(found: Frontier) -> Figure:
    figure = Figure((WIDTH, 2.3), layout="constrained")
    titles = {"approval_rate": "Approved", "shut_out": "Creditworthy, and declined"}
    for axes, (field, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for has_lottery, (colour, dash, marker) in zip((False, True), _LINES[1:], strict=False):
            line = [each for each in found.generations if each.has_lottery == has_lottery]
            numbers, (value, low, high) = (
                [e.number for e in line],
                np.array([[*vars(getattr(e, field)).values()] for e in line]).T,
            )
            axes.fill_between(numbers, low, high, color=PALE, linewidth=0)
            label = ("With a lottery" if has_lottery else "On its own loans") * (field == "shut_out")
            axes.plot(numbers, value, dash, color=colour, marker=marker, markersize=3.5, label=label)
        axes.yaxis.set(major_formatter=PercentFormatter(1, 0), major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.set_xlabel("Generation")
        axes.set_title(title)
    figure.legend(loc="outside right center")
    return figure


@svg
def what_if(found: WhatIf) -> Figure:
    questions = sorted(found.questions, key=lambda each: -each.errors[-1].error.value)[:15]
    figure = Figure((WIDTH, 1 + 0.25 * len(questions)), layout="constrained")
    axes = figure.subplots()
    for place, (colour, _, marker) in enumerate((_LINES[1], _LINES[4], _LINES[0])):
        errors = [100 * each.errors[place].error.value for each in questions]
        axes.plot(
            errors, range(len(questions)), marker, color=colour, markersize=5, label=questions[0].errors[place].method
        )
    axes.set_yticks(range(len(questions)), [each.feature[:34] for each in questions])
    axes.set(xlim=(0, None), ylim=(len(questions) - 0.4, -0.6))
    axes.set_title("Mean error in points of PD, for the features that matter most")
    figure.legend(loc="outside right center")
    return figure


@svg
def dry_run(found: DryRun) -> Figure:
    figure, rows = Figure((WIDTH, 2.5), layout="constrained"), range(len(found.outlooks))
    profit, verdicts = figure.subplots(1, 2, width_ratios=[2, 3])
    low, median, high = np.array([[*vars(each.profit).values()] for each in found.outlooks]).T
    profit.hlines(rows, low, high, color=PALE, linewidth=7)
    profit.plot(median, rows, "o", color=NAVY, markersize=5)
    profit.axvline(0, color=GREY, linewidth=1)
    profit.set_yticks(rows, [each.world for each in found.outlooks])
    profit.set_ylim(len(rows) - 0.5, -0.5)
    profit.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), major_locator=MaxNLocator(3))
    profit.set_title("Profit over the loans' life")
    last = max([found.ends, *(day for each in found.outlooks for day in each.verdict_dates)])
    months = np.arange(int(month_of(day_of(found.starts))), int(month_of(day_of(last))) + 2)
    for each, (colour, dash, _) in zip(found.outlooks[::-1], _LINES[::-1], strict=False):
        reached = np.searchsorted(month_of([day_of(day) for day in each.verdict_dates]), months, side="right")
        verdicts.plot(months, reached / found.seeds, dash, color=colour, label=each.world)
    verdicts.xaxis.set(major_locator=MaxNLocator(4, integer=True), major_formatter=lambda month, _: month_name(month))
    verdicts.yaxis.set_major_formatter(PercentFormatter(1))
    verdicts.set_ylim(-0.02, 1.02)
    verdicts.set_title("Runs that have a verdict")
    figure.legend(loc="outside right center", reverse=True)
    return figure
