"""Books under a servicing split, whose truth is known. The benchmarks use them too."""

import tomli_w

from lender_ops.settings import Settings
from lender_ops.shadow.arrears import BY_SEGMENT, IN_LOG_ODDS, REFERENCE, UNIFORM, Collections, Serviced
from lender_ops.shadow.scenario import Scenario
from lender_ops.workflows.drill_servicing import settings_for

RIGHT = {REFERENCE: "none", UNIFORM: "level_shift", IN_LOG_ODDS: "level_shift", BY_SEGMENT: "ranking_change"}


def world(seed, loans=50_000, scenario="consumer", **terms):
    return Serviced(Scenario.shipped(scenario), Collections(**terms), loans, seed)


def settings(found):
    return tomli_w.dumps(settings_for(found, Settings()).model_dump(exclude_defaults=True))
