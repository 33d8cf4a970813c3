from datetime import UTC, date, datetime, timedelta

from lender_ops import Lender
from lender_ops.workflows.throwaway import Clock
from tests.ledger.empty import start_ledger

START = datetime(2027, 1, 1, tzinfo=UTC)
PASSED = {"identity": True, "affordability": True}
SETTINGS = """
rehearsal = true
[score]
higher_is = "safer"
cutoff = 660
[outcome]
horizon_months = 12
[economics]
margin = 0.15
loss_given_default = 0.6
share_of_bads_by_horizon = 0.5
[features]
numeric = ["dti"]
categorical = ["purpose"]
"""
WITH_SEX = SETTINGS + "[protected.sex]"
LOTTERY = {
    "kind": "lottery",
    "name": "spring",
    "starts": date(2027, 1, 1),
    "ends": date(2027, 6, 29),
    "worst_score": 620,
    "max_amount": 10_000,
    "max_principal": 500_000,
}


class Bank(Lender):
    """A lender with a clock that tests move, and a known lottery secret."""

    @classmethod
    def at(cls, folder, database_url="", settings=SETTINGS, secret="for tests"):
        (folder / "secrets").mkdir(parents=True, exist_ok=True)
        (folder / "secrets/lottery.key").write_text(secret)
        (folder / "lender-ops.toml").write_text(settings)
        start_ledger(folder, database_url)
        clock = Clock(START)
        bank = cls.open(folder, now=clock if "rehearsal" in settings else None, database_url=database_url)
        bank.clock, bank.folder = clock, folder
        return bank

    def wait(self, days):
        self.clock.now += timedelta(days=days)

    def start(self, **terms):
        plan = terms if terms.get("kind") == "policy" else LOTTERY | terms
        self.propose(plan, by="analyst")
        return self.approve(plan["name"], by="officer")

    def ask(self, name, **changes):
        return self.decide(request(name, **changes))

    def book(self, name, principal=None):
        return self.post({"application_id": name, "booked_at": self.clock.now, "principal": principal})

    def money(self, plan="spring"):
        found = self.status()[plan]
        return found.reserved, found.booked

    def alert_kinds(self):
        return [alert.kind for alert in self.status().alerts]

    def position(self):
        with self.workspace.ledger.read() as view:
            return view.position


def request(name, **changes):
    return {
        "application_id": name,
        "applicant_id": f"P-{name}",
        "amount": 5_000,
        "score": 640,
        "checks": PASSED,
    } | changes
