"""A reason that says "too high" or "too low" must point the way that the model does."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special

from lender_ops.ledger import models
from lender_ops.scoring.challenger import Scorer

SETTINGS = """
[outcome]
horizon_months = 12
[features]
numeric = ["renting", "utilization", "dti", "tenure"]
[catalog.dti]
higher_is = "riskier"
"""


def test_reasons_and_the_card_follow_the_risk_and_not_the_median(new_lender):
    rng, rows = np.random.default_rng(0), 8_000
    renting, (utilization, dti, tenure) = (rng.random(rows) < 0.6) * 1.0, rng.random((3, rows))
    log_odds = -4 + 1.5 * renting + 1.5 * (utilization > 0.3) + 1.5 * (dti > 0.3) + 8 * (tenure - 0.5) ** 2
    table = pd.DataFrame({"renting": renting, "utilization": utilization, "dti": dti, "tenure": tenure})
    lender = new_lender(SETTINGS)
    lender.import_data(table.assign(decision="approved", bad=(rng.random(rows) < special.expit(log_odds)) * 1))
    card = lender.model.train()

    usual = {"renting": 0.0, "utilization": 0.1, "dti": 0.1, "tenure": 0.5}
    cases = [
        ({"renting": 1.0}, "Renting is too high"),
        ({"utilization": 0.45}, "Utilization is too high"),
        ({"dti": 0.45}, "Dti is too high"),
        ({"tenure": 0.02}, "Tenure is too low"),
        ({"tenure": 0.98}, "Tenure is too high"),
    ]
    applicants = pd.DataFrame([usual | change for change, _ in cases])
    assert list(lender.model.scores(applicants)["reason_1"]) == [reason for _, reason in cases]
    effects = dict.fromkeys(["renting", "utilization", "dti"], "higher is riskier") | {"tenure": "mixed"}
    assert {use.feature: use.effect for use in card.inputs} == effects

    # A model stored without pivots must go on giving the reasons that were logged under it.
    with lender.workspace.ledger.read() as view:
        stored = json.loads(models.stored(view, card.name))
    del stored["pivots"]
    older = Scorer.of(json.dumps(stored))
    assert older.texts[older.of_table(pa.table(applicants)).reasons[0, 0]] == "Renting is too low"
