"""The night's checks on what stands open in the ledger: plans' alerts, gates' findings and edited settings."""

from collections.abc import Iterator
from datetime import date

from lender_ops.decisions.status import Status
from lender_ops.results import Check
from lender_ops.results import Status as Verdict

_OF_A_FINDING: dict[str, Verdict] = {
    "not assessed": "insufficient",
    "waived": "watch",
    "waiver expired": "fail",
    "banned feature": "fail",
}


def standing_checks(status: Status, day: date) -> Iterator[Check]:
    for alert in [each for each in status.alerts if each.plan][-20:]:
        name = f"{alert.plan}, number {alert.number}"
        if alert.until and alert.until >= day:
            yield Check("alert", name, "watch", f"{alert.message} {alert.by} waived it until {alert.until}.")
        else:
            advice = "When it is dealt with, close it with the resolve-alert command."
            yield Check("alert", name, "fail", f"{alert.message} {advice}")
    for finding in status.findings:
        yield Check("finding", finding.plan, _OF_A_FINDING[finding.kind], finding.message)
    for warning in status.warnings:
        yield Check("policy", "settings", "watch", warning)
