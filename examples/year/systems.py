"""Stands in for a small lender's own systems in the tutorial: its exports, its website and its collections desk.

python year/systems.py history        writes the exports of 2024
python year/systems.py 2025-03-31     sends applications up to that day, and writes the servicer's file
"""

import sys
from collections import defaultdict
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from lender_ops import Lender

HERE = Path(__file__).parent
EXPORTS, CUTOFF, OBSERVES_UNTIL, CHANGES_VENDOR = HERE / "exports", 660, "2025-01-31", "2025-06-01"


def applicants():
    """The same two years of people every time, with what each would do if funded."""
    rng, days = np.random.default_rng(2024), pd.date_range("2024-01-01", "2025-12-31")
    applied = days.repeat(rng.poisson(50, len(days)))
    count = len(applied)
    dti, income = rng.normal(20, 6, count).round(1), (40_000 * np.exp(0.4 * rng.standard_normal(count))).round(-2)
    log_odds = -3.1 + 0.08 * (dti - 20) - 0.8 * np.log(income / 40_000) + rng.normal(0, 0.4, count)
    goes_bad = rng.random(count) < 1 / (1 + np.exp(-log_odds))
    return pd.DataFrame(
        {
            "application_id": [f"L{each:06}" for each in range(count)],
            "applicant_id": [f"C{each:06}" for each in range(count)],
            "applied_at": applied,
            "amount": 100.0 * rng.integers(10, 31, count),
            "score": (535 - 45 * (log_odds + rng.normal(0, 0.3, count))).round(),
            "dti": dti,
            "income": income,
            "sex": rng.choice(["female", "male"], count),
            "takes_it": rng.random(count) < 0.85,
            "goes_bad": goes_bad,
            "slips_on": (applied + pd.Timedelta(days=30)).where(goes_bad | (rng.random(count) < 0.15)),
        }
    )


def export_originations(people, name):
    """As a spreadsheet saves it, with a title, semicolons, decimal commas and days first."""
    is_approved = people["score"] >= CUTOFF
    table = pd.DataFrame(
        {
            "Loan ID": people["application_id"],
            "Customer ID": people["applicant_id"],
            "Application Date": people["applied_at"],
            "Amount": people["amount"],
            "Score": people["score"].astype(int),
            "DTI": people["dti"],
            "Income": people["income"],
            "Decision": np.where(is_approved, "Approved", "Declined"),
            "Funded Date": people["applied_at"].where(is_approved & people["takes_it"]),
        }
    )
    text = table.to_csv(sep=";", decimal=",", date_format="%d.%m.%Y", index=False)
    (EXPORTS / name).write_text(f"Originations report\n\n{text}", encoding="utf-8-sig")


def export_servicing(loans, until):
    """Every month's end so far. A loan runs for three months, and one that slips and is not bad cures in a month."""
    months = []
    for month in range(1, 5):
        as_of = loans["applied_at"] + pd.offsets.MonthEnd(0) + pd.offsets.MonthEnd(month - 1)
        late = (as_of - loans["slips_on"]).dt.days.fillna(0).clip(lower=0).astype(int)
        closed = np.where(loans["goes_bad"], "Charged Off", "Paid Off")
        rows = {
            "Loan No": loans["application_id"],
            "Period": as_of,
            "DPD": late.where(loans["goes_bad"] | (late < 30), 0),
        }
        months.append(pd.DataFrame(rows | {"Loan Status": closed if month == 4 else "Current"})[as_of <= until])
    table = pd.concat(months)
    table["Period"] = table["Period"].astype("category").cat.rename_categories(lambda end: f"{end:%b-%Y}")
    table.to_csv(EXPORTS / "servicer.csv", index=False)


def live_until(people, until):
    """Applications go to `decide_all`, bookings and spells to `post`, and accounts that fall behind to `assign`."""
    state, now = HERE / "systems.csv", None
    funded = pd.read_csv(state, parse_dates=["applied_at"])
    loans, first = set(funded["application_id"]), funded["applied_at"].max() + timedelta(days=1)
    applying, slipping = defaultdict(list), defaultdict(list)
    for row in people[people["applied_at"].between(first, until)].to_dict("records"):
        applying[row["applied_at"]].append(row)
    for name, day in people[["application_id", "slips_on"]].dropna().itertuples(index=False):
        slipping[day].append(name)
    with Lender.open(HERE, now=lambda: now) as lender:
        for day in pd.date_range(first, until):
            now, rows = day.to_pydatetime().replace(hour=12), applying[day]
            answers = lender.decide_all([request(row) for row in rows])
            won = [
                r for r, answer in zip(rows, answers, strict=True) if answer.decision == "approved" and r["takes_it"]
            ]
            loans |= {row["application_id"] for row in won}
            facts = [{"application_id": r["application_id"], "booked_at": now, "principal": r["amount"]} for r in won]
            if day <= pd.Timestamp(OBSERVES_UNTIL):  # until then, its own export has the bookings
                continue
            behind = [each for each in slipping[day] if each in loans]
            asked = [{"application_id": each, "days_past_due": 1, "forbearance_owed": False} for each in behind]
            usual = "agency-1" if day >= pd.Timestamp(CHANGES_VENDOR) else "in-house-1"
            facts += [
                {"application_id": each.application_id, "servicing_policy": usual, "servicing_from": day.date()}
                for each in (lender.assign(asked) if asked else ())
                if each.policy is None
            ]
            lender.post(facts)
    return people[people["application_id"].isin(loans)]


def request(row):
    return {name: row[name] for name in ("application_id", "applicant_id", "amount", "score")} | {
        "checks": {"identity": True, "affordability": True},
        "features": {name: row[name] for name in ("dti", "income", "sex")},
    }


def main(asked):
    people, until = applicants(), datetime.fromisoformat("2024-12-31" if asked == "history" else asked)
    EXPORTS.mkdir(exist_ok=True)
    if until <= pd.Timestamp(OBSERVES_UNTIL):
        so_far = people[people["applied_at"] <= until]
        export_originations(so_far, "originations.csv")
        so_far[["application_id", "sex"]].to_json(EXPORTS / "demographics.jsonl", orient="records", lines=True)
    if asked == "history":
        loans = so_far[(so_far["score"] >= CUTOFF) & so_far["takes_it"]]
    else:
        loans = live_until(people, until)
    loans[["application_id", "applied_at"]].to_csv(HERE / "systems.csv", index=False)
    export_servicing(loans, until)
    print(f"The lender has made {len(loans):,} loans by {until:%d %B %Y}.")


if __name__ == "__main__":
    main(sys.argv[1])
