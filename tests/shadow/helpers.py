"""A simulated consumer lender in a real workspace."""

from datetime import date

from lender_ops.bundled import bundled
from lender_ops.shadow import exports
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import simulate

SETTINGS = (bundled("simulation") / "consumer.settings.toml").read_text("utf-8").replace("rehearsal = true", "")
CALM = Scenario.shipped("consumer").but(changes=(), earlier_test=None, applications_a_day=12, days=730)
LAST = date(2026, 12, 31)


def with_a_book(new_lender, scenario=CALM, seed=1, settings=SETTINGS, database_url=""):
    lender, world = new_lender(settings, database_url), simulate(scenario, LAST, seed)
    lender.import_data(exports.originations(world))
    lender.import_data(exports.performance(world))
    return lender
