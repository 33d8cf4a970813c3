"""A lender whose policy, model and key all change while it decides. The benchmarks use it too."""

import numpy as np

from tests.decisions.helpers import PASSED, request
from tests.fairness import worlds
from tests.scoring.books import CATALOG

FEATURES = [*worlds.HONEST, "purpose"]


def settings(world):
    return "rehearsal = true\n" + worlds.settings(world, CATALOG)


def decide_through_changes(bank, tape, each):
    """Returns the answers, `each` from every one of five periods."""
    rng, answers = np.random.default_rng(len(tape)), []

    def decide(scored):
        rows = tape.sample(each, random_state=rng)
        listed = rows[FEATURES].astype(object).where(rows[FEATURES].notna(), None).to_dict("records")
        checks = [PASSED | {"identity": bool(passed)} for passed in rng.random(each) > 0.05]
        answers.extend(
            bank.decide_all(
                [
                    request(f"N{len(answers) + n}", score=score if scored else None, features=features, checks=check)
                    for n, (score, features, check) in enumerate(zip(rows["score"], listed, checks, strict=True))
                ]
            )
        )
        bank.wait(1)

    lottery = {"probability": 0.3, "max_principal": 50_000_000}
    bank.import_data(tape)
    bank.start(name="first", **lottery)
    decide(scored=True)
    bank.stop("first", by="analyst")
    bank.rotate_key(by="operator")
    bank.start(kind="policy", name="tighter", cutoff=665)
    bank.start(name="second", **lottery)
    decide(scored=True)
    bank.model.train()
    bank.start(kind="policy", name="silent", cutoff=660, model="challenger-1", observe_only=True)
    decide(scored=True)
    bank.start(kind="policy", name="live", cutoff=660, model="challenger-1")
    decide(scored=False)
    bank.model.train(without=["purpose"])
    bank.rotate_key(by="operator")
    bank.start(kind="policy", name="retrained", cutoff=655, model="challenger-2")
    decide(scored=False)
    return answers
