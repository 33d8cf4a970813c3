"""Finds the world that a command should use, and keeps fits in the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from lender_ops.book.book import Book
from lender_ops.errors import Refused
from lender_ops.ledger import records
from lender_ops.ledger.view import View
from lender_ops.moments import day_of
from lender_ops.shadow import fitting
from lender_ops.shadow.fit import STORED, Basis, Fit, fit_to
from lender_ops.shadow.label import Label
from lender_ops.shadow.recipe import Recipe
from lender_ops.shadow.sampling import rows_to_fit
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.sweeps import on_one_thread
from lender_ops.workflows.version import code_version
from lender_ops.workflows.workspace import Workspace

KIND = "shadow"


def stored_fit(view: View, day: int) -> Fit | None:
    """The one made last, of those whose date is not after this day."""
    return STORED.validate_json(found) if (found := records.latest_run(view, KIND, day)) else None


def store(workspace: Workspace, fit: Fit) -> None:
    workspace.store(KIND, fit.date, fit.position, fit.seed, STORED.dump_json(fit))


def new_fit(book: Book, recipe: Recipe, seed: int) -> tuple[Fit, Scenario]:
    return on_one_thread(fit_to, book, recipe, seed, code_version())


@contextmanager
def fitted_world(workspace: Workspace, asked: date | None) -> Iterator[tuple[Fit, Scenario, Book]]:
    """The stored fit, made again from the book as it then stood. Without one, a fit by the defaults."""
    settings = workspace.settings()
    with workspace.ledger.read() as view:
        fit = stored_fit(view, day_of(workspace.business_date(settings, asked)))
        if fit and (lapse := fit.basis.lapse(view, settings)):
            raise Refused(f"The fitted world is out of date: {lapse}. Run `shadow fit` again.")
    with workspace.book(fit.date, fit.position) if fit else workspace.book(asked) as book:
        if fit and fit.code_version == code_version():
            yield fit, _as_in(fit, book), book
        else:
            yield *_fitted_again(book, fit), book


def todays_world(book: Book) -> tuple[Label, Scenario]:
    """A plan meets today's applicants, so the stored graph and dials are fitted to the book as it now stands."""
    fit, today = stored_fit(book.view, book.day), (Basis.of(book.view, book.settings), code_version())
    if fit and book.day - day_of(fit.date) <= 1 and (fit.basis, fit.code_version) == today:
        scenario = _as_in(fit, book)  # its gate was run on all but today's applications
    else:
        fit, scenario = _fitted_again(book, fit)
    return fit.world, scenario.turned(cutoff_depth=None).but(shock=None)


def _fitted_again(book: Book, earlier: Fit | None) -> tuple[Fit, Scenario]:
    return new_fit(book, earlier.recipe, earlier.seed) if earlier else new_fit(book, Recipe(), 0)


def _as_in(fit: Fit, book: Book) -> Scenario:
    table, earlier = rows_to_fit(book)
    return on_one_thread(fitting.fitted, book, table, fit.recipe, fit.leaf_rows, earlier)
