import io
from datetime import date

import numpy as np
import pandas as pd
from scipy import special

from lender_ops.book.book import Book
from lender_ops.ledger.columns import columns_for
from lender_ops.ledger.protected import ALL_KINDS
from lender_ops.moments import day_of


def rows(text):
    """A small table typed as CSV, with every cell as text."""
    lines = "\n".join(line.strip() for line in text.strip().splitlines())
    return pd.read_csv(io.StringIO(lines), dtype=str, keep_default_na=False)


def held(lender, position=None):
    """Every value in force, as {kind: {key: {field: value}}}. A key is the id, with its date if it has one."""
    private = [column.stored for column in columns_for(lender._workspace.settings())]
    found = {}
    with lender._workspace.ledger.read(position) as view:
        for kind in ALL_KINDS:
            for fact in view.facts(kind, kind.fields + [name for name in private if kind.is_private(name)]).to_pylist():
                key = tuple(fact.pop(name) for name in kind.key)
                values = {name.split(":")[-1]: value for name, value in fact.items() if value is not None}
                found.setdefault(kind.name, {})[key if len(key) > 1 else key[0]] = values
    return found


def tamper(lender, *statements):
    with lender._workspace.ledger._engine.begin() as connection:
        for statement in statements:
            assert connection.exec_driver_sql(statement).rowcount, statement


def book_at(lender, when):
    settings = lender._workspace.settings()
    with lender._workspace.ledger.read() as view:
        return Book(view, settings, day(when))


def day(text):
    return day_of(date.fromisoformat(text))


def check(night, monitor, subject):
    (found,) = [each for each in night.checks if (each.monitor, each.subject) == (monitor, subject)]
    return found


def applications(seed, first="2024-01-01", last="2027-01-01", a_day=20):
    """A steady lender with a cutoff of 660 and true PDs. Tests plant their faults in the table."""
    rng = np.random.default_rng(seed)
    days = pd.date_range(first, last)
    applied = days.repeat(rng.poisson(a_day, len(days)))
    dti = rng.normal(20, 6, len(applied)).round(1)
    log_odds = -2.4 + 0.1 * (dti - 20) + rng.normal(0, 0.6, len(applied))
    score = (580 - 45 * log_odds).round()
    booked = (score >= 660) & (rng.random(len(applied)) < 0.8)
    return pd.DataFrame(
        {
            "application_id": [f"A{number}" for number in range(len(applied))],
            "applied_at": applied,
            "score": score,
            "pd": special.expit(log_odds),
            "dti": dti,
            "purpose": rng.choice(["car", "home", "other"], len(applied)),
            "segment": rng.choice(["direct", "broker"], len(applied), p=[0.7, 0.3]),
            "decision": np.where(score >= 660, "approved", "declined"),
            "booked_at": applied.where(booked),
        }
    )


def monthly_performance(table, seed, risk=None, last="2026-12-31"):
    """Month-end rows for two years. A loan goes 60 days late within its first year with chance `risk`."""
    rng, booked = np.random.default_rng([seed, 1]), table["booked_at"].notna()
    loans, risk = table[booked], (table["pd"] if risk is None else pd.Series(risk))[booked]
    misses_after = np.where(rng.random(len(loans)) < risk, rng.integers(20, 300, len(loans)), 10_000)
    found = loans.assign(misses_after=misses_after).merge(
        pd.DataFrame({"as_of": pd.date_range(table["applied_at"].min(), last, freq="ME")}), how="cross"
    )
    age = (found["as_of"] - found["booked_at"]).dt.days
    late = (age - found["misses_after"]).clip(lower=0)
    status = np.select([late >= 150, age >= 700], ["charged_off", "paid_off"], "open")
    found = found.assign(days_past_due=late, status=status)[(age >= 0) & (age < 731) & (late < 181)]
    return found[["application_id", "as_of", "status", "days_past_due"]]
