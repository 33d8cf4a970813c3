"""Prints plans, budgets and decisions."""

from collections.abc import Mapping, Sequence
from typing import Any

from lender_ops.cli.expansion_output import ExpansionOutput
from lender_ops.decisions.gate import Gate
from lender_ops.decisions.waivers import name_of
from lender_ops.experiments.brief import Brief, Forecast, SplitForecast, Swap
from lender_ops.reporting.phrases import plainly
from lender_ops.results import Unknown
lazy from lender_ops.decisions.alerts import Alert
lazy from lender_ops.decisions.audit import Audit
lazy from lender_ops.decisions.status import PlanStatus
lazy from lender_ops.monitors.observed import Reconciliation
lazy from lender_ops.workflows.plans import Advanced, FullStatus, Proposal

_SHOWN_DIFFERENCES = 20
_MONEY = ("max_amount", "max_principal", "max_expected_loss", "stop_loss")


class PlansOutput(ExpansionOutput):
    def brief(self, brief: Brief) -> None:
        self._begin(brief)
        what = {"expansion": "an expansion for scores", "servicing": "a split of"}.get(
            brief.kind, f"a {brief.kind} for scores"
        )
        self._say(f"{brief.name}: {what} {brief.band}")
        if isinstance(found := brief.forecast, Unknown):
            self._say(f"No forecast: {found.reason}.")
        elif isinstance(found, Swap):
            self._say(
                f"Of {found.applicants:,} applicants in {found.days} days, it would approve "
                f"{found.approval_rate_after:.1%}: {found.newly_approved:,} newly approved and "
                f"{found.newly_declined:,} newly declined."
            )
        elif isinstance(found, SplitForecast):
            self._say(
                f"About {found.accounts:,.0f} accounts would show a shift of {100 * found.smallest_shift:.1f} points "
                f"in their bad rate of {found.bad_rate:.1%}."
            )
        elif isinstance(found, Forecast):
            self._forecast(found, brief.currency)
            self._prospect(brief.verdict, brief.currency)
        else:
            self._rungs(found)
            if found[0].so_far.verdict == "undecided":
                self._prospect(brief.verdict, brief.currency)
        self._say(*brief.assumptions, style="dim")
        self._warn(brief.warnings)
        self._gate(brief.fairness)
        self._say(f"Brief: {brief.report}")

    def _gate(self, gate: Gate | None) -> None:
        if gate:
            self._say(gate.message)
            found = ([check.status, name_of(check), check.message] for check in gate.checks if check.status != "pass")
            self._table(["Status", "Check", "Finding"], found)

    def _forecast(self, found: Forecast, currency: str) -> None:
        rows = (
            [
                s.band, f"{s.applicants:,.0f}", f"{s.probability:.2%}", f"{s.loans:,.0f}", f"{s.principal:,.0f}",
                "-" if s.assumed_bad_rate is None else f"{s.assumed_bad_rate:.1%}",
                f"{s.interval.low:.1%} to {s.interval.high:.1%}",
            ]
            for s in found.steps
        )  # fmt: skip
        self._table(["Step", ">Applicants", ">Chance", ">Loans", ">Principal", ">Assumed bad", ">Interval"], rows)
        self._say(
            f"About {found.offers:,.0f} offers buy {found.loans:,.0f} loans, for {currency} {found.principal:,.0f}. "
            f"The band's bad rate would be known as {found.interval.low:.1%} to {found.interval.high:.1%}."
        )
        if isinstance(found.expected_cost, Unknown):
            self._say(f"The cost is unknown: {found.expected_cost.reason}.")
        costs = (("Expected", found.expected_cost), ("Stressed", found.stressed_cost))
        self._table(
            ["Whole life", ">Bad", ">Losses", ">Margin", ">Net cost"],
            (
                [name, f"{cost.bad_rate:.1%}", *(f"{value:,.0f}" for value in (cost.losses, cost.margin, cost.net))]
                for name, cost in costs
                if not isinstance(cost, Unknown)
            ),
        )

    def proposal(self, proposal: Proposal) -> None:
        self.plan(proposal)
        self._warn(proposal.warnings)
        self._gate(proposal.gate)
        self._say(f"Brief: {proposal.report}", "Someone else must now approve it.")

    def plan(self, plan: PlanStatus) -> None:
        self._begin(plan)
        self._say(f"{plan.name} is {plan.state}. Its digest is {plan.digest}.")
        people = ("proposed_by", "approved_by", "legal_reference", "stopped_by", "stop_reason")
        money = {name: f"{plan.terms[name]:,.2f}" for name in _MONEY if name in plan.terms}
        self._pairs("Term", plan.terms | money | {name: getattr(plan, name) for name in people})
        if plan.fairness:
            self._say(f"Fairness gate: {plan.fairness.status}.", *plan.fairness.findings)
        if step := plan.step:
            self._say(f"Step {step.number} of {step.of}: {100 * step.share:g}% of the band down to {step.cutoff}.")
            self._say(
                *[f"{step.asked_to_resume_by} has asked to resume it. Someone else must too."]
                * bool(step.asked_to_resume_by)
            )
            self._say(*[f"The policy's cutoff is now {step.cutoff}."] * (plan.state == "complete"))
        if plan.state == "stopped" and plan.reserved:
            self._say(f"Open offers of {plan.reserved:,.2f} are honoured.")

    def advanced(self, plan: Advanced) -> None:
        self.plan(plan)
        self._say(*filter(None, [plan.warning]), style="yellow")

    def status(self, status: FullStatus) -> None:
        self._begin(status)
        if policy := status.policy:
            checks = f", with {' and '.join(policy.required_checks)} passed" * bool(policy.required_checks)
            model = f" on {policy.model}" * bool(policy.model)
            standby = f" Answers follow the cutoff of {policy.binding_cutoff}." * bool(policy.binding_cutoff)
            observing = f" It only observes, and no lottery makes offers.{standby}" * policy.observe_only
            self._say(f"Policy {policy.version}: approve at {policy.cutoff} or better{model}{checks}.{observing}")
            self._say(*policy.ceilings)
        else:
            self._say("There is no policy yet. Give cutoff under [score] in lender-ops.toml.")
        self._plans(status.plans)
        self._say(*(f"{plan.name} was stopped: {plan.stop_reason}" for plan in status.plans if plan.stop_reason))
        for expansion in status.expansions:
            self._progress(expansion)
        self._alerts(status.alerts)
        self._say(*["There are no plans."] * (not status.plans), *["No alert is open."] * (not status.alerts))
        self._say(*(f"Open finding: {each.message}" for each in status.findings))
        self._say(*(each.sentence + f" It is only for {each.plan}." * bool(each.plan) for each in status.waivers))
        self._warn(status.warnings)

    def alerts(self, alerts: Sequence[Alert]) -> None:
        self._begin({"alerts": alerts})
        self._alerts(alerts)
        self._say(*["No alert is open."] * (not alerts))

    def _alerts(self, alerts: Sequence[Alert]) -> None:
        def row(alert: Alert) -> list[str]:
            state = alert.state + f" until {alert.until}" * bool(alert.until)
            about = alert.plan or alert.subject or ""
            return [str(alert.number), f"{alert.opened_at:%Y-%m-%d}", state, alert.owner, about, alert.message]

        self._table([">Alert", "Opened (UTC)", "State", "Owner", "About", "Finding"], map(row, alerts))

    def _plans(self, plans: tuple[PlanStatus, ...]) -> None:
        def row(plan: PlanStatus) -> list[str]:
            start = [plan.name, plan.kind, plan.state, str(plan.starts or ""), str(plan.ends or "")]
            if plan.max_principal is None:
                return start
            money = (f"{value:,.2f}" for value in (plan.reserved, plan.booked, plan.max_principal))
            return [*start, *money, f"{plan.loans:,}", "open" if plan.draw_open else "closed"]

        headings = ["Plan", "Kind", "State", "Starts", "Ends", ">Reserved", ">Booked", ">Cap", ">Loans", "Draw"]
        self._table(headings, map(row, plans))

    def audit(self, audit: Audit) -> None:
        self._begin(audit)
        if audit.answer and audit.request:
            self._say(
                f"{audit.application_id} was {audit.answer.decision} at {audit.decided_at:%Y-%m-%d %H:%M:%S} UTC."
            )
            self._pairs("Request", audit.request | {"caller": audit.caller})
            self._pairs("Answer", {name: value for name, value in vars(audit.answer).items() if value is not False})
        else:
            self._say(
                f"{audit.application_id} was not decided here. It was imported, or posted by you or your fallback."
            )
        if audit.plan:
            self._pairs("Lottery", {n: getattr(audit, n) for n in ("plan", "draw", "reserved", "booked", "offer")})
        self._pairs("In force", audit.versions)
        approvals = ([a.plan, a.kind, a.proposed_by, a.approved_by or "", a.digest] for a in audit.approvals)
        self._table(["Plan", "Kind", "Proposed by", "Approved by", "Digest"], approvals)
        self._pairs("Now on record", audit.facts)
        self._table(["What happened to the loan"], ([plainly(row)] for row in (*audit.performance, *audit.servicing)))
        self._say(audit.replay.message, *audit.replay.differences, *[f"Page: {audit.report}"] * bool(audit.report))
        self.failed = audit.replay.matches is False

    def reconciliation(self, found: Reconciliation) -> None:
        self._begin(found)
        self._say(f"{found.observed:,} answers were given in observe-only mode, up to the end of {found.date}.")
        self._say(*["To include today's, give today as --date."] * (not found.observed))
        counts = {
            "Agreed": found.agreed,
            "We would approve, you declined": found.we_approve_they_decline,
            "We would decline, you approved": found.we_decline_they_approve,
            "We would refer": found.referred,
            "Your decision is not on record": found.unreported,
            "Among the declines, lottery winners": found.lottery_winners,
        }
        self._table(["", ">Applications"], ([name, f"{count:,}"] for name, count in counts.items() if found.observed))
        latest = found.differences[:_SHOWN_DIFFERENCES]
        self._table(
            ["Latest differences", "Ours", "Yours", "Our rules"], (list(vars(each).values()) for each in latest)
        )

    def _pairs(self, heading: str, values: Mapping[str, Any]) -> None:
        shown = ([name, plainly(value)] for name, value in values.items() if value not in (None, (), [], {}))
        self._table([heading, ""], shown)
