"""A lender with a trained challenger, and applicants whose decline has one known cause."""

import numpy as np

from tests.fairness import worlds

CATALOG = """
[catalog]
income = { reason = "Income is too low", higher_is = "safer", reason_if_missing = "No income was stated" }
dti = { reason = "Debts are too high", higher_is = "riskier" }
area_a = { ruling = "banned", why = "It stands in for the group" }
"""
CAUSES = {
    "dti": (0.995, "Debts are too high"),
    "utilization": (0.995, "Utilization is too high"),
    "inquiries": (0.999, "Inquiries is too high"),
    "history_months": (0.002, "History months is too low"),
}


def with_a_cause(table, feature, rows=300, seed=0):
    """Applicants whose other features lie in the middle three fifths, with this one moved to an extreme."""
    ranks = table[worlds.HONEST].rank(pct=True)
    chosen = table[((ranks - 0.5).abs() < 0.3).all(axis="columns")].sample(rows, random_state=seed)
    return chosen.assign(**{feature: np.quantile(table[feature], CAUSES[feature][0])})
