"""The planner's spend and verdict date against the dry-run's, on simulated lenders, through a real import."""

import argparse
import tempfile
from datetime import date, datetime
from pathlib import Path

import tomli_w

from lender_ops import Lender
from lender_ops.shadow import exports
from lender_ops.shadow.scenario import Scenario
from lender_ops.shadow.world import simulate

TODAY = date(2026, 1, 1)
YEAR, YEARS = ({"starts": TODAY, "ends": date(year, 12, 31)} for year in (2026, 2028))
LENDERS = {"consumer": (15_000, 0.45), "merchant": (3_000, 0.3), "small-business": (60_000, 0.45)}


def plans(cutoff, largest):
    lottery, band = {"kind": "lottery", "worst_score": cutoff - 20, "steps": []}, {"max_amount": largest}
    return {
        "paced lottery": lottery | band | YEAR | {"max_principal": 400 * largest},
        "small paced lottery": lottery | band | YEAR | {"max_principal": 60 * largest},
        "flat lottery": lottery | band | YEARS | {"max_principal": 1e9, "probability": 0.4},
        "flat lottery that fills": lottery | band | YEAR | {"max_principal": 200 * largest, "probability": 0.5},
        "expansion": {"kind": "expansion", "cutoffs": [cutoff - 20], "shares": [0.5, 1.0], "max_principal": 1e9}
        | band
        | YEARS,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=55_000)
    seed = parser.parse_args().seed
    for name, (largest, margin) in LENDERS.items():
        scenario = Scenario.shipped(name).but(changes=(), shock=None, earlier_test=None, servicing={})
        world, numeric = (
            simulate(scenario, date(2025, 12, 31), seed),
            [n for n in scenario.features if not scenario.variables[n].levels],
        )
        settings = {
            "rehearsal": True,
            "score": {"higher_is": "safer", "cutoff": scenario.policy.cutoff},
            "outcome": {
                "horizon_months": int(scenario.loans.horizon_months),
                "bad_days_past_due": scenario.loans.bad_days_past_due,
            },
            "economics": scenario.economics.model_dump() | {"margin": margin},
            "features": {"numeric": [each for each in numeric if each != "amount"][:6]},
        }
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "lender-ops.toml").write_text(tomli_w.dumps(settings))
            with Lender.open(folder, now=datetime.fromisoformat("2026-01-01T08:00Z"), database_url="") as lender:
                lender.import_data(exports.originations(world))
                lender.import_data(exports.performance(world))
                for title, plan in plans(scenario.policy.cutoff, largest).items():
                    found = lender.dry_run(plan | {"name": "plan"}, seeds=40, seed=seed)
                    planned, runs = found.planned, found.outlooks[0]
                    ratio = f"{runs.principal.median / planned.principal:.3f}" if planned.principal else "-"
                    print(
                        f"{name:15}{title:24}lent over planned {ratio:6}verdict planned {planned.verdict_on}, median "
                        f"{runs.verdict_by[1]} ({1 - runs.verdicts['none']:.0%} have one); matches: {found.matches}",
                        flush=True,
                    )


if __name__ == "__main__":
    main()
