"""Finds the world that a command should use, and keeps fits in the ledger."""

from lender_ops.book.book import Book
from lender_ops.errors import Refused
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


def stored_fit(book: Book) -> Fit | None:
    """The one made last, of those whose date is not after the book's."""
    return STORED.validate_json(found) if (found := book.latest_run(KIND)) else None


def store(workspace: Workspace, fit: Fit) -> None:
    workspace.store(KIND, fit.date, fit.position, fit.seed, STORED.dump_json(fit))


def new_fit(book: Book, recipe: Recipe, seed: int) -> tuple[Fit, Scenario]:
    return on_one_thread(fit_to, book, recipe, seed, code_version())


def fitted_world(workspace: Workspace, book: Book) -> tuple[Fit, Scenario]:
    """The stored fit, made again from the ledger as it then stood. Without one, a fit by the defaults."""
    if (fit := stored_fit(book)) is None:
        return new_fit(book, Recipe(), 0)
    if lapse := fit.basis.lapse(book):
        raise Refused(f"The fitted world is out of date: {lapse}. Run `shadow fit` again.")
    with workspace.book(fit.date, fit.position) as then:
        if fit.code_version != code_version():
            return new_fit(then, fit.recipe, fit.seed)
        return fit, _as_in(fit, then)


def todays_world(book: Book) -> tuple[Label, Scenario]:
    """A plan meets today's applicants, so the stored graph and dials are fitted to the book as it now stands."""
    fit = stored_fit(book)
    if fit and book.day - day_of(fit.date) <= 1 and (fit.basis, fit.code_version) == (Basis.of(book), code_version()):
        scenario = _as_in(fit, book)  # its gate was run on all but today's applications
    else:
        fit, scenario = new_fit(book, fit.recipe, fit.seed) if fit else new_fit(book, Recipe(), 0)
    return fit.world, scenario.turned(cutoff_depth=None).but(shock=None)


def _as_in(fit: Fit, book: Book) -> Scenario:
    table, earlier = rows_to_fit(book)
    return on_one_thread(fitting.fitted, book, table, fit.recipe, fit.leaf_rows, earlier)
