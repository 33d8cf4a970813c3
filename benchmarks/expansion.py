"""How often and how soon a step advances or pauses, under default settings and a look every night for three years."""

import argparse
import tempfile
from dataclasses import replace
from itertools import combinations, count
from pathlib import Path

import numpy as np
from scipy import special

from lender_ops.decisions.plan_files import read_plan
from lender_ops.experiments import step_rule
from lender_ops.experiments.band_loans import credit_for
from lender_ops.experiments.replay import Replay
from lender_ops.moments import DAY
from tests.decisions.helpers import SETTINGS, Bank
from tests.experiments import programmes
from tests.experiments.programmes import LADDER, World

AWKWARD = World(
    timing=2.5, after_the_horizon=0.7, monthly_payoff=0.02, take_up=0.6, larger_are_riskier=0.6, changing_chances=True
)
AT_BREAK_EVEN = {
    "plain": World(),
    "late defaults": World(timing=2.5),
    "defaults after the horizon": World(after_the_horizon=0.7),
    "early payoff": World(monthly_payoff=0.02),
    "partial take-up": World(take_up=0.6),
    "larger loans riskier": World(larger_are_riskier=0.6),
    "changing probabilities": World(changing_chances=True),
    "all six": AWKWARD,
    "1% correlation": World(correlation=0.01),
    "1% correlation and all six": replace(AWKWARD, correlation=0.01),
    "1% correlation, 30 loans a month": World(correlation=0.01, loans_a_month=30),
    "1% correlation, 1,000 loans a month": World(correlation=0.01, loans_a_month=1_000),
}


def cherry_picked(world, seed, honest):
    """A year's lottery over eight break-even steps. The expansion takes whichever run of them looked best."""
    loans = world.loans(seed)
    step, earlier = np.random.default_rng([seed, 1]).integers(8, size=len(loans)), (loans["day"] < 365).to_numpy()
    money, lost = (np.bincount(step, loans["amount"] * earlier * each) for each in (1, loans["bad_after"] <= 365))

    def promise(run):
        return (0.15 * money[slice(*run)].sum() - lost[slice(*run)].sum()) / np.sqrt(money[slice(*run)].sum())

    low, high = max(combinations(range(9), 2), key=promise)
    chosen = (step >= low) & (step < high)
    credit = credit_for(step[earlier].astype(float), low, high, set(range(9)))
    return programmes.month_of_advance(loans[chosen], earlier=earlier[chosen] & honest, credit=credit)


def far_from_the_defaults(break_even, loans_a_month, log_sd, runs, seed):
    """The share wrongly advanced over five years of matured loans, with 1% correlation and two looks a week."""
    rng, count = np.random.default_rng(seed), 60 * loans_a_month
    margin = step_rule.stress_margin(break_even, 0.01, 0.05, np.exp(-(log_sd**2)))
    terms = {"break_even": break_even, "stress_margin": margin, "loan_size": np.exp(1.5 * log_sd**2)}
    rule, nobody = step_rule.Rule(programmes.rule().hurdle.model_copy(update=terms), 0.05), np.zeros(count, bool)
    for economy in special.ndtri((np.arange(runs) + rng.random(runs)) / runs):
        bad = rng.random(count) < special.ndtr((special.ndtri(break_even) + 0.1 * economy) / np.sqrt(0.99))
        loans = step_rule.Matured(rng.lognormal(0, log_sd, count), bad, nobody, np.arange(count) * 520 // count, nobody)
        ready = rule.high(loans)[17:] < break_even
        yield 14 + ready.argmax() * 60 / 520 if ready.any() else np.inf


def through_the_book(world, seed, move="completed"):
    """A real import and a replay, with a look each month. The share of bads by the horizon is the true one."""
    tape = programmes.as_a_tape(world, seed)
    margin = 0.7 * 0.15 / (world.share_by_horizon - 0.15)
    settings = SETTINGS.replace("0.15", str(margin)).replace("= 0.6", "= 0.7")
    with (
        tempfile.TemporaryDirectory() as folder,
        Bank.at(Path(folder), settings=settings.replace("= 0.5\n", f"= {world.share_by_horizon}\n")) as bank,
    ):
        bank.import_data(tape)
        with bank.workspace.book(None) as book:
            rerun, _ = Replay(book, read_plan(LADDER), book.score).run(seed)
    at = next((each.at for each in rerun.lottery.ladder.events if each.move == move), None)
    return (at - rerun.lottery.plan.begins_at) / DAY / programmes.MONTH if at else np.inf


def report(name, months):
    months = np.array(months)
    share = np.isfinite(months).mean()
    error = np.sqrt(share * (1 - share) / len(months))
    print(f"  {name:46}{share:7.2%} ± {error:.2%} of {len(months):,}; median month {np.median(months):.1f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5_000)
    parser.add_argument("--seed", type=int, default=8_000_000)
    options = parser.parse_args()
    firsts = count(options.seed, options.runs)

    def seeds(fewer=1):
        return range(first := next(firsts), first + options.runs // fewer)

    print("Advanced, at break-even")
    for name, world in AT_BREAK_EVEN.items():
        report(name, [programmes.month_of_advance(world.loans(seed)) for seed in seeds(1 if world.correlation else 5)])
    for case in ((0.15, 100, 0.8), (0.15, 100, 0), (0.1, 200, 0.4), (0.05, 300, 0), (0.3, 50, 0), (0.3, 50, 0.8)):
        months = list(far_from_the_defaults(*case, options.runs, next(firsts)))
        report("five years: {:.0%}, {} a month, log-SD {}".format(*case), months)
    world = World(loans_a_month=400)
    report("the best-looking band of a lottery", [cherry_picked(world, seed, True) for seed in seeds(5)])
    report("the same, if choosing were ignored", [cherry_picked(world, seed, False) for seed in seeds(5)])
    world = AT_BREAK_EVEN["1% correlation and all six"]
    report("1% correlation and all six, through the book", [through_the_book(world, seed) for seed in seeds(25)])
    print("Advanced")
    world = World(0.09)
    report("9%, through the book", [through_the_book(world, seed) for seed in seeds(50)])
    for name, world in {"9%": World(0.09), "9%, 1% correlation": World(0.09, correlation=0.01)}.items():
        report(name, [programmes.month_of_advance(world.loans(seed)) for seed in seeds()])
    print("Paused")
    for name, world in {
        "30%": World(0.3),
        "30%, late defaults": World(0.3, timing=2.5),
        "30%, larger loans riskier": World(0.3, larger_are_riskier=0.6),
        "22%": World(0.22),
        "15%": World(),
        "9%": World(0.09),
        "9%, half of its defaults by month 5": World(0.09, timing=0.5),
        "9%, half by month 5, 300 loans a month": World(0.09, 300, timing=0.5),
        "9%, half of its defaults by month 4": World(0.09, timing=0.33),
    }.items():
        report(name, [programmes.month_of_pause(world.loans(seed)) for seed in seeds(5)])
    for name, world in (("30%", World(0.3)), ("9%, half by month 5", World(0.09, timing=0.5))):
        report(f"{name}, through the book", [through_the_book(world, seed, "paused") for seed in seeds(100)])


if __name__ == "__main__":
    main()
