"""Tables and lines for a person, or one JSON document for a program."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any, Self

from pydantic_core import to_jsonable_python
from rich import box
from rich.console import Console
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from lender_ops.results import Estimate, Unknown

COLOURS = {"fail": "bold red", "watch": "yellow", "insufficient": "dim", "pass": "green"}
_PIPE_WIDTH = 150


class Terminal:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._console = Console(highlight=False, quiet=as_json, width=None if sys.stdout.isatty() else _PIPE_WIDTH)
        self._spinner = Live(Spinner("dots"), console=Console(stderr=True), transient=True, redirect_stdout=False)
        self.rehearsal = False
        self.failed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spinner.stop()

    def progress(self, doing: str) -> None:
        if sys.stderr.isatty():
            self._spinner.update(Spinner("dots", doing))
            self._spinner.start()

    def stop_progress(self) -> None:
        self._spinner.stop()

    def aside(self, line: str) -> None:
        """For a command whose standard output is data."""
        self.stop_progress()
        print(_plain(line, "").plain, file=sys.stderr)

    def done(self, result: Any, *lines: str) -> None:
        self._begin(result)
        self._say(*lines)

    def _warn(self, warnings: Iterable[str]) -> None:
        self._say(*(f"Warning: {warning}" for warning in warnings), style="yellow")

    def _begin(self, result: Any) -> None:
        self._spinner.stop()
        if self._as_json:
            print(json.dumps(to_jsonable_python(result) | {"rehearsal": self.rehearsal}, indent=2, allow_nan=False))
        self._say(*["Rehearsal"] * self.rehearsal, style="dim")

    def _say(self, *lines: str, style: str = "") -> None:
        for line in lines:
            self._console.print(_plain(line, style), soft_wrap=True)

    def _table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """A heading that starts with ">" is set flush right."""
        table = Table(box=box.SIMPLE_HEAD)
        for heading in headings:
            table.add_column(heading.lstrip(">"), justify="right" if heading[:1] == ">" else "left", overflow="fold")
        for row in rows:
            table.add_row(*(_plain(cell, COLOURS.get(cell, "")) for cell in row))
        if table.row_count:
            self._console.print(table)


def _plain(text: str, style: str) -> Text:
    """Users' text can hold markup, terminal codes, or letters that this terminal lacks."""
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text).encode(sys.stdout.encoding, "replace")
    return Text(printable.decode(sys.stdout.encoding), style)


def some(names: Iterable[str], most: int = 40) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def auc_span(auc: Estimate | Unknown) -> str:
    return "-" if isinstance(auc, Unknown) else f"{auc.value:.3f} ({auc.low:.3f} to {auc.high:.3f})"


def span(estimate: Estimate | None, sign: str = "%") -> str:
    if estimate is None:
        return "-"
    return f"{100 * estimate.value:.1f}{sign} ({100 * estimate.low:.1f} to {100 * estimate.high:.1f})"
