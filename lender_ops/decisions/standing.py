"""What the journals say now: settings, policies, plans, budgets, alerts and tokens, held in memory."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any

from lender_ops.decisions.budget import Entry
from lender_ops.decisions.lottery import Lottery
from lender_ops.decisions.plan_files import PolicyFile, SplitFile
from lender_ops.decisions.plans import Clearance, Plan, Terms
from lender_ops.decisions.policy import Ceiling, Policy
from lender_ops.decisions.waivers import Waiver
from lender_ops.errors import Refused
from lender_ops.ledger import log, records, tables
from lender_ops.ledger.drivers import Row
from lender_ops.ledger.view import View
from lender_ops.moments import date_at, date_of
from lender_ops.settings import Score, Settings

FIRST_VERSION = "1"
_subject = itemgetter("kind", "plan", "application_id", "subject")
_USUAL_OWNERS = {"plan": "approver", "job": "admin", "fairness": "fair_lending"}


@dataclass(frozen=True)
class Token:
    name: str
    role: str


class Standing:
    """A change is made by `note`, which applies it at once and keeps it for the transaction to write."""

    def __init__(self) -> None:
        self.settings = Settings()
        self.plans: dict[str, Plan] = {}
        self.lotteries: dict[str, Lottery] = {}
        self.policies: list[tuple[Plan, Policy]] = []
        self.splits: list[Plan] = []
        """The servicing plans that were approved."""
        self.frozen_first: Policy | None = None
        self.alerts: dict[int, Row] = {}
        """The open ones, by number."""
        self.tokens: dict[str, Token] = {}
        """Those not revoked, by digest."""
        self.waivers: list[Waiver] = []
        self.withdrawn: list[int] = []
        self._alerted: set[tuple[Any, ...]] = set()
        self._stored_settings: str | None = None
        self._numbers: Counter[str] = Counter()
        self._unwritten: list[tuple[Any, Row]] = []

    @classmethod
    def of(cls, view: View, before: int | None = None) -> Standing:
        """With a time, the plans, budgets and alerts as they stood just before it."""
        standing = cls()
        standing.catch_up(view, before)
        return standing

    def catch_up(self, view: View, before: int | None = None) -> None:
        if (stored := records.settings_in_force(view)) and stored != self._stored_settings:
            self.settings, self._stored_settings = Settings.model_validate_json(stored), stored
        self.withdrawn = view.withdrawn
        # Fetched in reverse, so that even without a snapshot no entry comes before its plan.
        new = [(t, log.events_after(view, t, self._numbers[t.name], before)) for t in reversed(tables.JOURNALS)]
        for table, events in reversed(new):
            self.read(table, events)

    def read(self, table: Any, events: list[Row]) -> None:
        for event in events:
            self._numbers[table.name] = event["number"]
            self._apply(table, event)

    def number(self, table: Any) -> int:
        return self._numbers[table.name]

    def note(self, table: Any, **event: Any) -> None:
        self._apply(table, self._numbered(table, event))

    def to_write(self) -> list[tuple[Any, Row]]:
        for name, lottery in self.lotteries.items():
            for entry in lottery.budget.unwritten:
                self._numbered(tables.budget_entries, entry._asdict() | {"plan": name})
            lottery.budget.unwritten.clear()
        unwritten, self._unwritten = self._unwritten, []
        return unwritten

    def _numbered(self, table: Any, event: Row) -> Row:
        self._numbers[table.name] += 1
        event["number"] = self._numbers[table.name]
        self._unwritten.append((table, event))
        return event

    def _apply(self, table: Any, event: Row) -> None:
        if table is tables.budget_entries:
            lottery, entry = self.lotteries.get(event["plan"]), Entry(*(event[name] for name in Entry._fields))
            # A rehearsal's clock can run backwards, so a past date may hold an entry without what it follows.
            if lottery and (entry.step == "reserved" or entry.application_id in lottery.budget.offers):
                lottery.budget.apply(entry)
        elif table is tables.plan_events:
            self._apply_to_plan(event)
        elif table is tables.alerts:
            self._apply_to_alert(event)
        elif table is tables.waivers:
            about = event["finding"], event["plan"]
            self.waivers = [each for each in self.waivers if (each.check, each.plan, each.by) != (*about, event["by"])]
            self.waivers.append(Waiver(*about, event["by"], event["reason"], date_of(event["until"])))
        elif event["event"] == "created":
            self.tokens = self.tokens | {event["digest"]: Token(event["name"], event["role"])}
        else:
            self.tokens = {digest: token for digest, token in self.tokens.items() if token.name != event["name"]}

    def _apply_to_alert(self, event: Row) -> None:
        if event["event"] == "opened":
            self.alerts[event["number"]] = dict(event)
            self._alerted.add(_subject(event))
        elif held := self.alerts.get(event["alert"]):
            if event["event"] == "assigned":
                held["owner"] = event["owner"]
                return
            state = "open" if event["event"] == "reopened" else event["event"]
            held.update(state=state, by=event.get("by"), note=event["message"], until=event.get("until"))
            if state == "resolved":
                self._alerted.discard(_subject(self.alerts.pop(event["alert"])))

    def _apply_to_plan(self, event: Row) -> None:
        plan = self.plans.get(event.get("plan") or "")
        if event["event"] == "first policy":
            self.frozen_first = Policy(FIRST_VERSION, Score.model_validate_json(event["terms"]))
        elif event["event"] == "proposed":
            self.plans[event["plan"]] = Plan.proposed(event["terms"], event["by"])
        elif plan and event["event"] == "stopped":
            for each in (plan, *(made for made, _ in self.policies if made.name == plan.name)):
                each.stopped_by, each.stopped_at, each.stop_reason = event["by"], event["at"], event["note"]
        elif plan and event["event"] != "approved":
            if (lottery := self.lotteries.get(plan.name)) and lottery.ladder:
                detail = json.loads(event["terms"])
                plan.clearance = _clearance(detail) or plan.clearance
                lottery.ladder.apply(event["event"], event["at"], event["by"], event["note"], detail)
                if event["event"] == "completed":
                    self._become_the_policy(lottery, event["at"], detail["ceiling"])
        elif plan:
            plan.approved_by, plan.approved_at = event["by"], event["at"]
            plan.legal_reference = event["note"] or plan.legal_reference
            detail = json.loads(event["terms"])
            plan.key_fingerprint, plan.clearance = detail["key"], _clearance(detail)
            if isinstance(file := plan.terms.file, PolicyFile):
                version = str(len(self.policies) + 2)
                policy = Policy(version, plan.terms.score, file.model, file.observe_only, (), plan.terms.challenger)
                self.policies.append((plan, policy))
            elif isinstance(file, SplitFile):
                self.splits.append(plan)
            else:
                self.lotteries[plan.name] = Lottery(plan)

    def _become_the_policy(self, lottery: Lottery, at: int, max_amount: float) -> None:
        plan, before = lottery.plan, self.policy(at, binding=True)
        assert lottery.ladder and before
        cutoff, terms = lottery.ladder.file.cutoffs[-1], plan.terms
        score = terms.score.model_copy(update={"cutoff": cutoff})
        file = PolicyFile(kind="policy", name=plan.name, cutoff=cutoff)
        lasting = Terms(file=file, settings=terms.settings, score=score, score_version=terms.score_version)
        ceiling = Ceiling(lottery.top, max_amount, lottery.file.max_pd, terms.score_version)
        policy = Policy(
            str(len(self.policies) + 2), score, before.model, False, (*before.ceilings, ceiling), before.challenger
        )
        self.policies.append((replace(plan, terms=lasting, approved_at=at), policy))
        plan.completed_at = at

    @property
    def first_policy(self) -> Policy | None:
        score = self.settings.score
        return self.frozen_first or (Policy(FIRST_VERSION, score) if score and score.cutoff is not None else None)

    def freeze_first_policy(self) -> None:
        """From the first decision or approval on, editing the settings cannot move the cutoff, for any date."""
        if not self.frozen_first and (first := self.first_policy):
            self.note(tables.plan_events, event="first policy", at=0, terms=first.score.model_dump_json())

    def policy(self, now: int, *, binding: bool = False) -> Policy | None:
        """The active policy that began last. With `binding`, any that only observes is passed over."""
        found, since = self.first_policy, None
        for plan, policy in self.policies:
            active = plan.state(now) == "active" and not (binding and policy.observe_only)
            if active and (since is None or plan.begins_at >= since):
                found, since = policy, plan.begins_at
        return found

    def cutoff_changes(self) -> Iterator[tuple[int, Policy | None]]:
        """Each time at which the binding policy may have changed, in order, with the policy from then on."""
        spans = [(plan.begins_at, plan.over_at, policy) for plan, policy in self.policies]
        spans = sorted((span for span in spans if not span[2].observe_only), key=lambda span: span[0])
        for at in sorted({at for span in spans for at in span[:2]}):
            yield at, next((policy for begin, end, policy in reversed(spans) if begin <= at < end), self.first_policy)

    def waivers_in_force(self, now: int) -> list[Waiver]:
        return [each for each in self.waivers if each.until >= date_at(now, self.settings.timezone)]

    def plan_named(self, name: str) -> Plan:
        for plan in self.plans.values():
            if plan.name.casefold() == name.strip().casefold():
                return plan
        raise Refused(f"There is no plan named {name!r}. `lender-ops status` lists them.")

    def expire(self, now: int) -> None:
        for lottery in self.lotteries.values():
            lottery.budget.expire(now)

    def lottery_of(self, application_id: str) -> Lottery | None:
        """The lottery that made this application an offer."""
        return next((each for each in self.lotteries.values() if application_id in each.budget.offers), None)

    def alert(
        self, kind: str, plan: str | None, application_id: str | None, message: str, now: int, *,
        subject: str | None = None, topic: str = "plan",
    ) -> None:  # fmt: skip
        """One lasting problem is one alert. `topic` picks its owner."""
        about = {"kind": kind, "plan": plan, "application_id": application_id, "subject": subject}
        if _subject(about) not in self._alerted:
            owners = {str(each): owner for each, owner in self.settings.alerts.owners.items()}
            owner = owners.get(topic) or owners.get("default") or _USUAL_OWNERS.get(topic, "analyst")
            self.note(tables.alerts, event="opened", at=now, message=message, owner=owner, **about)

    def stop(self, plan: Plan, by: str | None, reason: str | None, now: int) -> None:
        if plan.stopped_at is None:
            self.note(tables.plan_events, event="stopped", plan=plan.name, at=now, by=by, note=reason)


def _clearance(detail: dict[str, Any]) -> Clearance | None:
    return Clearance.model_validate(detail["fairness"]) if detail.get("fairness") else None
