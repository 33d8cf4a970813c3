"""Every monitor on one book. The night reports these, and drills count their alarms."""

from dataclasses import replace

from lender_ops.book.book import Book
from lender_ops.decisions.status import status_of
from lender_ops.fairness.findings import SAME_RISK
from lender_ops.fairness.people import People
from lender_ops.moments import DAY, date_of
from lender_ops.monitors import health
from lender_ops.monitors.calibration import calibration
from lender_ops.monitors.discrimination import discrimination
from lender_ops.monitors.doubt import unless_failing
from lender_ops.monitors.drift import nightly_drift
from lender_ops.monitors.lottery import lottery_health
from lender_ops.monitors.observed import observed_checks
from lender_ops.monitors.periods import Reference
from lender_ops.monitors.rates import decision_rates
from lender_ops.monitors.reasons import reason_mix
from lender_ops.monitors.rolls import roll_rates
from lender_ops.monitors.standing import standing_checks
from lender_ops.monitors.vintages import vintages
from lender_ops.results import Unknown
from lender_ops.servicing.health import split_health
from lender_ops.servicing.mix import mix_checks
from lender_ops.workflows.expansion import progress_of
from lender_ops.workflows.fairness import tonight

_SHOWN_FOR = 90 * DAY  # after an expansion is over


class Monitored:
    def __init__(self, book: Book, reference: Reference | Unknown) -> None:
        applications_feed, performance_feed = health.applications_freshness(book), health.performance_freshness(book)
        self.outcome_feeds, rates = (performance_feed, health.coverage(book)), decision_rates(book, reference)
        volume, self.drift, rate_checks = unless_failing(
            (health.volume(book), nightly_drift(book, reference), rates.checks), applications_feed
        )
        on_outcomes = vintages(book, reference), roll_rates(book), discrimination(book, reference), calibration(book)
        (self.vintages, self.rolls, self.discrimination, self.calibration), overrides = unless_failing(
            (on_outcomes, rates.override_outcomes), *self.outcome_feeds
        )
        self.rates = replace(rates, checks=rate_checks, override_outcomes=overrides)
        self.standing = status_of(book.standing, book.ends_at - 1)
        self.lotteries = lottery_health(book, self.standing)
        recent = [name for name, plan in book.standing.plans.items() if book.ends_at - plan.over_at < _SHOWN_FOR]
        people = People(book) if book.settings.protected else None
        self.fairness, self.reasons = tonight(book, people, reference) if people else None, reason_mix(book)
        on_applications = (
            [each for each in self.fairness.checks if SAME_RISK not in each.subject] if self.fairness else []
        )
        on_loans = [each for each in self.fairness.checks if each not in on_applications] if self.fairness else []
        judged = progress_of(book, self.outcome_feeds, self.lotteries, people)
        self.expansions = tuple(each for each in judged if each.plan.name in recent)
        self.splits = tuple(split_health(book, plan) for plan in book.standing.splits if plan.name in recent)
        self.checks = (
            *standing_checks(self.standing, date_of(book.day)),
            *(each.check for each in self.expansions if each.check),
            *(check for lottery in self.lotteries for check in lottery.checks),
            *observed_checks(book),
            *mix_checks(book),
            *unless_failing(tuple(check for split in self.splits for check in split.checks), *self.outcome_feeds),
            *unless_failing(tuple(on_applications), applications_feed),
            *unless_failing(tuple(on_loans), *self.outcome_feeds),
            *([self.reasons.check] if self.reasons else []),
            *(applications_feed, performance_feed, volume, self.outcome_feeds[1], *health.unmatched(book)),
            *(*self.vintages.checks, *self.rolls.checks, self.discrimination.check, self.calibration.check, overrides),
            *rate_checks,
            *self.drift.checks,
        )
