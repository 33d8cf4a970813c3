"""What lotteries and expansions share when they are priced: the rates that a proposal freezes, and its caveats."""

from collections.abc import Iterator

from lender_ops.book.book import Book
from lender_ops.decisions import approvals
from lender_ops.decisions.plan_files import LendingFile
from lender_ops.decisions.plans import Rates, Terms
from lender_ops.errors import Refused
from lender_ops.experiments.demand import Demand
from lender_ops.experiments.economics import LifeEconomics
from lender_ops.results import Unknown
from lender_ops.stats import Floats


def loss_rates(demand: Demand | Unknown, economics: LifeEconomics | Unknown) -> Floats | None:
    if isinstance(demand, Unknown) or demand.bad_rate is None or isinstance(economics, Unknown):
        return None
    return economics.bad_over_life(demand.bad_rate) * economics.loss_given_default


def with_rates(
    terms: Terms, floors: Floats, rates: Floats, demand: Demand | Unknown, economics: LifeEconomics | Unknown
) -> Terms:
    file, minor = terms.file, terms.settings.in_minor_units
    assert isinstance(file, LendingFile)
    if file.max_expected_loss and isinstance(economics, Unknown):
        raise Refused(f"max_expected_loss cannot be applied: {economics.reason}.")
    known, losses = None if isinstance(economics, Unknown) else economics, loss_rates(demand, economics)
    frozen = Rates(
        floors=tuple(floors.tolist()),
        rates=tuple(rates.tolist()),
        flow=0 if isinstance(demand, Unknown) else float(rates @ (demand.a_day * demand.amount)),
        take_up=1 if isinstance(demand, Unknown) else demand.take_up,
        loss_per_pd=float((known.loss_given_default / known.share_of_bads_by_horizon).max()) if known else None,
        loss_given_default=float(known.loss_given_default.max()) if known else None,
        loss_rate=None if losses is None else float(losses.mean()),
    )
    if file.max_expected_loss and minor(file.max_amount) * frozen.loss_at(file.max_pd) > minor(file.max_expected_loss):
        raise Refused("max_expected_loss is less than one loan of max_amount at max_pd, so the draw would never open.")
    return terms.model_copy(update={"rates": frozen})


def assumed(demand: Demand | Unknown, economics: LifeEconomics | Unknown) -> tuple[str, ...]:
    assumptions = () if isinstance(demand, Unknown) else demand.assumptions
    if isinstance(economics, Unknown):
        return assumptions
    source = "your seasoned loans" if economics.share_was_measured else "the settings"
    share = economics.share_of_bads_by_horizon.mean()
    return (*assumptions, f"By {source}, {share:.0%} of a loan's lifetime risk falls within the horizon.")


def overlaps(book: Book, terms: Terms, now: int) -> Iterator[str]:
    for other in approvals.overlapping(book.standing, terms, now):
        yield f"{other} draws from some of the same scores and dates, so this cannot be approved until it stops."
