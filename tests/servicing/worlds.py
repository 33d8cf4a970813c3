"""Books under a servicing split, whose truth is known. The benchmarks use them too."""

import numpy as np
import pandas as pd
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


def dated(tape, days_late=100):
    booked = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(len(tape)) % 720, "D")
    since = pd.Series(booked + pd.to_timedelta(days_late, "D")).where(tape["servicing_policy"].notna())
    return tape.assign(applied_at=booked, booked_at=booked, servicing_from=since)
