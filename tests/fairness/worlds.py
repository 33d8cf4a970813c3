"""Shadow worlds with a protected group, whose truth is known. The benchmarks use them too."""

from datetime import date

from lender_ops.moments import day_of
from lender_ops.shadow import exports
from lender_ops.shadow.scenario import Change, Scenario, Variable
from lender_ops.shadow.world import simulate

LAST = date(2026, 12, 31)
HONEST = ["income", "dti", "utilization", "inquiries", "history_months"]
KINDS = ("blind", "one proxy", "ten proxies", "after launch")


def scenario(kind, risk_gap=0.0, unobserved_gap=0.0, penalty=0.5):
    """Group b is 35% of applicants. A proxy costs it `penalty` log-odds in the score, and has no bearing on risk.

    `risk_gap` lowers its income by so many standard deviations, and `unobserved_gap` raises its unrecorded risk.
    """
    base = Scenario.shipped("consumer")
    variables = {"group": Variable(levels={"a": 0.65, "b": 0.35}, protected=True)} | base.variables
    for name, sign in (("income", -1), ("dti", 1), ("history_months", -1)):
        causes = variables[name].causes | {"group=b": sign * risk_gap}
        variables[name] = variables[name].model_copy(update={"causes": causes})
    count, tie, noise = (10, 0.4, 1.0) if kind == "ten proxies" else (1, 1.6, 0.6)
    proxies = [f"area_{letter}" for letter in "abcdefghij"[:count]]
    variables |= dict.fromkeys(
        proxies, Variable(causes={"group=b": tie * (kind != "after launch")}, noise=noise, decimals=3)
    )
    weights = dict.fromkeys(proxies, (kind != "blind") * penalty / tie / count)
    late = Change(story="A proxy appears.", days_before_end=180, where="group=b", shift={proxies[0]: tie})
    return base.but(
        variables=variables,
        model=base.model.model_copy(update={"causes": base.model.causes | weights}),
        risk=base.risk.model_copy(update={"causes": base.risk.causes | {"group=b": unobserved_gap}}),
        changes=(late,) * (kind == "after launch"),
        earlier_test=base.earlier_test.model_copy(update={"worst_score": 630, "probability": 0.2}),
    )


def world(kind, seed, rows=20_000, **gaps):
    return simulate(scenario(kind, **gaps), LAST, seed, rows=rows)


def tape(found, *, matured=None):
    """Every loan has matured, unless the proxy is a late one: then the book is as it would stand on the last day."""
    is_finished = not found.scenario.changes if matured is None else matured
    table = exports.tape(found, None, day_of(LAST) + 2_000 * is_finished)
    return table.drop(columns=["as_of", "status", "status_at", "bad_at"]) if is_finished else table


def settings(found, more=""):
    numeric = HONEST + [name for name in found.recorded if name.startswith("area")]
    return f"""
[score]
higher_is = "safer"
cutoff = 660
[outcome]
horizon_months = 12
[economics]
margin = 0.36
loss_given_default = 0.6
share_of_bads_by_horizon = 0.55
[features]
numeric = {numeric}
categorical = ["purpose"]
[protected.group]
reference = "a"
{more}
"""


def status_of(review, kind):
    return next((check.status for check in review.checks if check.subject == f"group: {kind}"), None)
