"""Charts as inline SVG. Lines differ in dash and marker too, so they survive a greyscale printer."""

import io
import textwrap
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import wraps

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter, StrMethodFormatter

from lender_ops.book.calendar import month_name
from lender_ops.experiments.groups import Group
from lender_ops.experiments.progress import Band, Look
from lender_ops.experiments.replayed import Known
from lender_ops.monitors.calibration import Grade
from lender_ops.monitors.rates import Month
from lender_ops.monitors.vintages import Curve

NAVY, BLUE, GREY, PALE, RED, AMBER = "#16324f", "#3f7cac", "#667380", "#d5dce3", "#b3261e", "#a86400"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lender-ops",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "grid.color": "#e9edf1",
    "legend.frameon": False,
    "xtick.color": "#39434d",
    "ytick.color": "#39434d",
}
WIDTH = 9
_ONE_AT_A_TIME = threading.Lock()  # matplotlib's settings are global


def svg[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Markup]:
    @wraps(draw)
    def drawn(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Markup:
        text = io.StringIO()
        with _ONE_AT_A_TIME, mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph")  # the browser draws the text, with its own fonts
            blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
            draw(*args, **kwargs).savefig(text, format="svg", metadata=blank)
        return Markup(text.getvalue()[text.getvalue().index("<svg") :])

    return drawn


@svg
def evidence_map(bands: Sequence[Group]) -> Figure:
    figure = Figure((WIDTH, 1.1 + 0.27 * len(bands)), layout="constrained")
    counts, risk = figure.subplots(1, 2, sharey=True, width_ratios=[2, 3])
    rows = np.arange(len(bands))
    counts.barh(rows, [band.applications for band in bands], 0.7, color=PALE, label="Applications")
    counts.barh(rows, [band.matured for band in bands], 0.7, color=NAVY, label="Matured loans")
    counts.set_yticks(rows, [band.band[:34] for band in bands])
    counts.set_ylim(len(bands) - 0.4, -0.6)
    counts.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), major_locator=MaxNLocator(4, integer=True))
    counts.set_title("Outcomes behind each band")
    tops = [band.high if band.support != "selected" else band.bad_rate for band in bands if band.bad_rate is not None]
    top = min(1.3 * max(filter(None, tops), default=1), 1)
    for row, band in enumerate(bands):
        if band.bad_rate is None or band.support == "selected":
            risk.barh(row, top, 0.7, color="#f4f6f8", edgecolor=PALE, hatch="////", linewidth=0)
            words = "unidentified" if band.bad_rate is None else "hand-picked loans only"
            left = band.bad_rate is None or band.bad_rate > top / 2
            risk.text(
                top * (0.02 if left else 0.98), row, words, va="center", ha="left" if left else "right", color=GREY
            )
        else:
            risk.plot([band.low, band.high], [row, row], color=NAVY, linewidth=1.5)
        if band.bad_rate is not None:
            shape, fill = {"selected": ("o", "white"), "randomized": ("D", BLUE)}.get(band.support, ("o", NAVY))
            risk.plot(band.bad_rate, row, shape, color=NAVY, markerfacecolor=fill, markersize=5, clip_on=False)
    risk.set_xlim(0, top)
    risk.xaxis.set_major_formatter(PercentFormatter(1))
    risk.set_title("Bad rate, with its 95% interval")
    first_below = next((row for row, band in enumerate(bands) if band.below_cutoff), None)
    for axes in (counts, risk):
        axes.grid(False, axis="y")
        axes.grid(True, axis="x")
        axes.tick_params(axis="y", length=0)
        if first_below:
            axes.axhline(first_below - 0.5, color=RED, linewidth=1, linestyle="--", label="Cutoff" * (axes is counts))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@svg
def monthly(months: Sequence[Month]) -> Figure:
    names = list(dict.fromkeys(name for month in months for name in month.rates))
    figure = Figure((WIDTH, 2.5), layout="constrained")
    panels = figure.subplots(1, 2 if names else 1, squeeze=False)[0]
    places = np.arange(len(months))
    panels[0].bar(places, [month.applications for month in months], color=BLUE)
    panels[0].yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    panels[0].set_title("Applications a month")
    for name, colour, dash in zip(names, (NAVY, AMBER, BLUE), ("-", ":", "--"), strict=False):
        rates = [month.rates.get(name, np.nan) for month in months]
        panels[1].plot(places, rates, dash, color=colour, marker=".", markersize=3, label=name.capitalize())
    if names:
        _as_rate(panels[1], "Rates by month of application")
        figure.legend(loc="outside right center")
    for axes in panels:
        shown = places[::-1][:: len(months) // (4 if names else 9) + 1]
        axes.set_xticks(shown, [months[place].month for place in shown.tolist()])
    return figure


@svg
def vintage_curves(curves: Sequence[Curve], reference: Curve | None, unit: str) -> Figure:
    figure = Figure((WIDTH, 3.2), layout="constrained")
    axes = figure.subplots()
    if reference:
        axes.plot(reference.bad_by_age, color=PALE, linewidth=6, label="Reference", solid_capstyle="round")
    for place, curve in enumerate(curves):
        newness = len(curves) - 1 - place
        axes.plot(
            curve.bad_by_age,
            color=(NAVY, NAVY, BLUE, BLUE)[newness] if newness < 4 else "#8e9aa6",
            linewidth=1.7 if newness < 4 else 1,
            linestyle="--" if newness % 2 else "-",
            marker="osD^v<>P"[newness],
            markersize=4.5,
            markevery=[len(curve.bad_by_age) - 1],
            label=f"{curve.vintage} ({curve.loans:,})",
        )
    _as_rate(axes, "Share gone bad, by loan age")
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.set(xlabel=f"{unit.capitalize()} since booking", xlim=(0, None))
    figure.legend(loc="outside right center", title="Vintage (loans)")
    return figure


@svg
def calibration(grades: Sequence[Grade]) -> Figure:
    figure = Figure((WIDTH, 2.7), layout="constrained")
    axes = figure.subplots()
    places = np.arange(len(grades))
    axes.vlines(places, [g.bad_rate.low for g in grades], [g.bad_rate.high for g in grades], color=NAVY)
    axes.plot(places, [g.bad_rate.value for g in grades], "o", color=NAVY, markersize=5, label="Observed")
    axes.plot(places, [g.pd for g in grades], "_", color=AMBER, markersize=16, markeredgewidth=2, label="Mean PD")
    room = 115 // len(grades)
    crowded = max(len(word) for grade in grades for word in grade.grade.split()) > room
    labels = [grade.grade[:34] if crowded else textwrap.fill(grade.grade, room) for grade in grades]
    axes.set_xticks(places, labels, rotation=90 * crowded)
    axes.set_xlim(-0.5, len(grades) - 0.5)
    _as_rate(axes, "Bad rate against PD")
    figure.legend(loc="outside right center")
    return figure


@svg
def against_break_even(band: Band) -> Figure:
    assert band.break_even is not None
    figure, axes = _intervals_over_time(band.looks, "Share of money gone bad", band.break_even, "Break-even")
    axes.set_title(f"{band.band}: the evidence as its loans matured")
    return figure


@svg
def against_the_truth(timeline: Sequence[Known], truth: float) -> Figure:
    known = [at for at in timeline if at.bad_rate is not None]
    figure, axes = _intervals_over_time(known, "Our estimate", truth, "Hidden truth", timeline)
    axes.set_title("What the lender would have known")
    return figure


def _intervals_over_time(
    points: Sequence[Look | Known], label: str, line: float, line_label: str, naive: Sequence[Known] = ()
) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, 2.3), layout="constrained")
    axes, days = figure.subplots(), _in_months(points)
    rate, low, high = np.array([[at.bad_rate, at.low, at.high] for at in points], float).reshape(-1, 3).T
    axes.fill_between(days, low, high, color=PALE, linewidth=0, label="Interval")
    axes.vlines(days[-1:], low[-1:], high[-1:], color=NAVY)
    axes.plot(days, rate, color=NAVY, marker="o", markersize=3, label=label)
    if naive:
        so_far = np.array([at.bads_over_booked for at in naive], float)
        axes.plot(_in_months(naive), so_far, ":", color=AMBER, label="Bads so far over loans")
    axes.axhline(line, color=RED, linestyle="--", linewidth=1.2, label=line_label)
    axes.set_ylim(0, min(1.25 * max(1.6 * line, *high[-1:], *rate[-1:], 0.01), 1))
    axes.set_xlim(axes.dataLim.x0 - 1, axes.dataLim.x1 + 1)
    axes.xaxis.set(major_locator=MaxNLocator(8, integer=True), major_formatter=lambda month, _: month_name(month))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside right center")
    return figure, axes


def _in_months(points: Sequence[Look | Known]) -> list[float]:
    return [12 * (at.date.year - 1970) + at.date.month - 1 + (at.date.day - 1) / 31 for at in points]


def _as_rate(axes: Axes, title: str) -> None:
    axes.set_ylim(0, max(axes.get_ylim()[1], 0.01))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_title(title)
