"""A fitted world as the ledger keeps it: how to make it again, and how well it fits. It holds no one's values."""

import datetime
from dataclasses import dataclass, replace

from pydantic import TypeAdapter
from pydantic_core import to_json

from lender_ops.book.book import Book
from lender_ops.experiments.assessor import Assessor
from lender_ops.inference.corrections import USUAL
from lender_ops.inference.placement import Placement, placement
from lender_ops.ledger import imports
from lender_ops.ledger.view import View
from lender_ops.moments import date_of
from lender_ops.results import Check, Status, Unknown
from lender_ops.settings import Settings
from lender_ops.shadow import fidelity, fitting
from lender_ops.shadow.applicants import noise
from lender_ops.shadow.atlas import Atlas, Position
from lender_ops.shadow.fidelity import Fidelity
from lender_ops.shadow.label import Label
from lender_ops.shadow.recipe import Recipe
from lender_ops.shadow.sampling import rows_to_fit
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.watch import MONITOR, Expected, expected_of, outcome_checks
from lender_ops.shadow.world import cohort

TARGET, _ROWS_TO_JUDGE = 0.05, 20_000
_LEAF_ROWS = (fitting.SMALLEST_LEAF, 40, 100, 300, 1_000)


@dataclass(frozen=True)
class Basis:
    """What a fit took for granted. New facts only make it older, but a change to any of this makes it wrong."""

    meanings: str
    imports: tuple[int, ...]

    @classmethod
    def of(cls, view: View, settings: Settings) -> Basis:
        score = settings.score
        meanings = (
            settings.feature_types,
            settings.outcome,
            settings.currency,
            score and (score.higher_is, score.grades),
        )
        return cls(to_json(meanings).decode(), tuple(each.number for each in imports.listed(view) if not each.undone))

    def lapse(self, view: View, settings: Settings) -> str | None:
        now = self.of(view, settings)
        if now.meanings != self.meanings:
            return "the features, outcome, currency or score's scale in the settings have changed"
        return None if set(self.imports) <= set(now.imports) else "an import that it was fitted on has been undone"


@dataclass(frozen=True)
class Fit:
    status: Status
    world: Label
    date: datetime.date
    position: int
    seed: int
    code_version: str
    recipe: Recipe
    rows: int
    leaf_rows: int
    basis: Basis
    applications_a_day: float
    graph: dict[str, tuple[str, ...]]
    fidelity: Fidelity
    expected: Expected
    atlas: Atlas | None = None
    """From the latest `shadow frontier` on this world."""
    report: str = ""


STORED = TypeAdapter(Fit)


def fit_to(book: Book, recipe: Recipe, seed: int, code_version: str) -> tuple[Fit, Scenario]:
    """The gate judges a world fitted on half of the rows, whose leaves grow until it copies nobody."""
    table, earlier = rows_to_fit(book)
    shuffled, half = table.sample(frac=1, random_state=noise(seed, "halves")), len(table) // 2
    training, held_out = shuffled[:half], shuffled[half : 2 * half]
    for leaf_rows in _LEAF_ROWS:
        trial = fitting.fitted(book, training, recipe, leaf_rows, earlier).turned(cutoff_depth=None)
        made = cohort(trial, max(half, trial.at_most(_ROWS_TO_JUDGE)), seed)
        gate = fidelity.gate(fidelity.as_seen(made), training, held_out)
        if not gate.copies or leaf_rows > half / 20:
            break
    scenario = fitting.fitted(book, table, recipe, leaf_rows, earlier)
    return Fit(
        status=gate.status,
        world=Label(book.settings.name, recipe.dials, date_of(book.day), gate.status),
        date=date_of(book.day),
        position=book.position,
        seed=seed,
        code_version=code_version,
        recipe=recipe,
        rows=len(table),
        leaf_rows=leaf_rows,
        basis=Basis.of(book.view, book.settings),
        applications_a_day=scenario.applications_a_day,
        graph={name: each.parents for name, each in scenario.learned.items()},
        fidelity=gate,
        expected=expected_of(scenario.turned(cutoff_depth=None), book),
    ), scenario


@dataclass(frozen=True)
class Tonight:
    world: Label
    checks: tuple[Check, ...]
    placement: Placement | Unknown
    position: Position | None = None


def tonight(fit: Fit, assessor: Assessor) -> Tonight:
    model, target = (fit.atlas.model, fit.atlas.target) if fit.atlas else ("logistic", TARGET)
    gate = Check(MONITOR, "fidelity", "watch" if fit.world.is_doubtful else "pass", fit.world.sentence)
    checks = (gate, *outcome_checks(fit.expected, assessor.book))
    if lapse := fit.basis.lapse(assessor.book.view, assessor.book.settings):
        checks = (Check(MONITOR, "fidelity", "watch", f"The world is out of date: {lapse}. Run `shadow fit` again."),)
    found = Tonight(fit.world, checks, placed := placement(assessor, USUAL, model, target))
    return (
        replace(found, position=fit.atlas.position(placed))
        if fit.atlas and not lapse and isinstance(placed, Placement)
        else found
    )
