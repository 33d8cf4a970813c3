"""How often a paced plan books 90–100% of its cap and makes 5% of its offers in the last tenth of its dates."""

import argparse
import tempfile
from itertools import count, product
from pathlib import Path

import numpy as np

from tests.decisions import programmes
from tests.decisions.helpers import LOTTERY, Bank
from tests.decisions.programmes import LARGEST, Market


def started(folder, market, loans, seed):
    bank = Bank.at(Path(folder), secret=str(seed))
    bank.import_data(market.history(seed))
    forecast = bank.plan(LOTTERY | {"max_principal": loans * LARGEST}).forecast
    bank.start(max_principal=loans * LARGEST)
    return bank, forecast


def measure(market, loans, runs, seed):
    """Each history, and so each planner's guess, serves fifty programmes."""
    found, cap, draws = [], loans * LARGEST, np.zeros((2, 3))
    for first in range(seed, seed + runs, 50):
        with tempfile.TemporaryDirectory() as folder:
            bank, forecast = started(folder, market, loans, 10**6 + first)
            with bank:
                plan, key = programmes.approved_plan(bank)
        for each in range(first, first + 50):
            applicants = market.applicants(each)
            probability, won, booked = programmes.in_memory(plan, key, applicants)
            drawn = probability[probability > 0]
            paced = programmes.is_well_paced(applicants, won, booked, cap)
            swing = drawn.mean() * (1 / drawn).mean()
            late = applicants["day"].to_numpy() >= 162
            draws += [
                [won[r].sum(), probability[r].sum(), (probability * (1 - probability))[r].sum()]
                for r in (late | True, late)
            ]
            found.append([paced, booked / cap, booked / forecast.principal, swing, np.mean(probability == 0)])
    paced, booked, of_forecast, swing, closed = np.mean(found, axis=0)
    wins, expected, variance = draws.T
    print(
        f"{loans} loans, {market}:\n    {paced:.1%} of {runs:,} well paced; {booked:.1%} of the cap booked, which is "
        f"{of_forecast:.1%} of the forecast; design effect {swing:.2f}; closed for {closed:.1%}; in all and in the "
        f"last tenth, {wins} wins for {expected.round()} expected, z = {((wins - expected) / variance**0.5).round(1)}",
        flush=True,
    )
    return draws


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--ledger-runs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=50_000)
    options = parser.parse_args()
    cases = [(2, 0.5), (LARGEST, 2_000), (0, 13)]
    seeds = count(options.seed, options.runs)
    wins, expected, variance = sum(
        measure(Market(6, *case), 50, options.runs, next(seeds)) for case in product(*cases)
    ).T
    print(f"Together: {wins} wins for {expected.round()} expected, z = {((wins - expected) / variance**0.5).round(1)}")
    for change in cases[0]:
        measure(Market(40, change), 500, options.runs // 5, next(seeds))
        for market in (Market(6, change, batch_every_days=1), Market(6, change, batch_every_days=7), Market(2, change)):
            measure(market, 50, options.runs, next(seeds))
    paced = 0
    for seed in range(options.seed - options.ledger_runs, options.seed):
        market = Market(6, cases[0][seed % 2], cases[1][seed // 2 % 2])
        with tempfile.TemporaryDirectory() as folder, started(folder, market, 50, 10**6 + seed)[0] as bank:
            applicants = market.applicants(seed)
            paced += programmes.is_well_paced(applicants, *programmes.through_the_ledger(bank, applicants)[1:], 500_000)
    print(f"Through `Lender.decide` and `post`, 50 loans: {paced} of {options.ledger_runs} well paced")


if __name__ == "__main__":
    main()
