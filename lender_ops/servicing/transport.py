"""The servicing test: three questions, four stages and a verdict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lender_ops.book.book import Book
from lender_ops.book.columns import last_day
from lender_ops.errors import Refused
from lender_ops.experiments.economics import economics_at
from lender_ops.moments import date_of
from lender_ops.results import Unknown
from lender_ops.servicing.contrasts import Contrasts
from lender_ops.servicing.findings import Contrast, Labels, Transport, Verdict
from lender_ops.servicing.reading import NO_POLICY, Reading
from lender_ops.stats import Ints, Mask

QUESTIONS = (
    "Which policy made these labels?",
    "Is treatment predictable from what was known at origination?",
    "Will the model run under the same policy?",
)
_GRAVEST_FIRST: tuple[Verdict, ...] = ("ranking_change", "unidentified", "level_shift", "none")
_ADVICE = {
    "none": (
        "The score should hold under any of these policies. "
        "Run this again when the mix of policies or of applicants changes."
    ),
    "level_shift": (
        "A cutoff still picks the same people. Recalibrate the PDs to the policy that will run, and review pricing, "
        "provisions and the break-even."
    ),
    "ranking_change": (
        "Moving the cutoff cannot repair this. Give every kind of account the same treatment, "
        "or retrain on loans from the policy that will run. "
        "Have the difference in treatment reviewed for conduct and fairness."
    ),
    "unidentified": (
        "Do not assume that the score survives a change in collections. A randomized split, "
        "a plan of kind servicing, can show it."
    ),
}
_MOST_POLICIES, _MINOR, _LATEST_DAYS = 6, 0.1, 90


def transport(book: Book, reference: str | None = None) -> Transport:
    found = Transport("unidentified", "", _ADVICE["unidentified"], date_of(book.day), book.position)
    if not book.spells.names:
        return replace(
            found, message="No loan has a servicing policy on record. Import servicing_policy and servicing_from."
        )
    asked, names = reference or book.settings.servicing.reference, book.spells.names
    named = _named(names, asked) if asked else None
    if isinstance(outcomes := book.outcomes(), Unknown):
        return replace(found, message=f"No label can be judged: {outcomes.reason}.")
    reading = Reading.of(book, outcomes)
    base = _usual(reading) if named is None else named
    found = replace(found, reference=names[base])
    labels = reading.labels()
    shares = {each.policy: each.loans / int(reading.treated.sum()) for each in labels if each.policy != NO_POLICY}
    others = [names.index(name) for name in shares if name != names[base]][:_MOST_POLICIES]
    found = replace(
        found, loans=int(reading.matured.sum()), labels=labels, answers=_answers(labels, shares, names[base], ())
    )
    if not others:
        lack = f"Every matured label with a policy came under {names[base]}, so nothing shows what another would do."
        return replace(found, message=lack if shares else "No loan with a servicing policy has matured yet.")
    accounts = reading.accounts()
    tested = Contrasts(accounts, names, base, others, book.settings.servicing)
    contrasts = tuple(tested)
    # A rare policy that cannot be judged does not decide the verdict, unless together such policies are not rare.
    unjudged = 1 - shares.get(names[base], 0) - sum(shares[c.policy] for c in contrasts if c.verdict != "unidentified")
    heard = [c for c in contrasts if c.verdict != "unidentified" or unjudged > _MINOR] or list(contrasts)
    worst = min(heard, key=lambda each: _GRAVEST_FIRST.index(each.verdict))
    if unjudged > _MINOR and worst.verdict in ("none", "level_shift"):
        worst = replace(
            worst, verdict="unidentified", reason=f"{unjudged:.0%} of labels came under policies too rare to judge."
        )
    label = " The estimate is observational." * (worst.design == "observational" and worst.effect is not None)
    if worst.verdict == "unidentified" and len(others) > 1:
        label += f" The reference was {names[base]}, and --reference names another."
    found = replace(
        found, verdict=worst.verdict, message=worst.reason + label, advice=_ADVICE[worst.verdict], contrasts=contrasts,
        answers=_answers(labels, shares, names[base], contrasts), warnings=tuple(_warnings(reading, labels, contrasts)),
    )  # fmt: skip
    if (
        tested.common is None
        or 1 - shares.get(names[base], 0) - sum(shares[c.policy] for c in contrasts if c.effect) > _MINOR
    ):
        return replace(
            found, standardized=Unknown("the effect of a policy that made many of the labels is unidentified")
        )
    economics = economics_at(book, book.score, accounts.safety, 1.0)
    grades = tested.common.grades(names, base, None if isinstance(economics, Unknown) else economics.loss_given_default)
    return replace(
        found, standardized=tested.common.standardized(), grades=tuple(grades), grid=tested.common.grid(names, base)
    )


def _named(names: tuple[str, ...], asked: str) -> int:
    if (key := asked.strip().lower()) not in (keys := [name.lower() for name in names]):
        raise Refused(f"No loan was serviced under {asked!r}. The policies on record are: {', '.join(names[:20])}.")
    return keys.index(key)


def _usual(reading: Reading) -> int:
    """The policy that the model will run under: the commonest lately, or the arm of a split that ran before it."""
    spells, size = reading.book.spells, len(reading.book.spells.names)

    def count(among: Mask) -> Ints:
        return np.bincount(spells.policy[among] + 1, minlength=size + 1)[1:]

    labels = count(reading.treated)
    # A policy for loans in good standing makes hardly any label.
    is_idle = (labels < _MINOR * labels.sum()) & (count(reading.matured) > 2 * labels)
    named = (spells.policy >= 0) & ~is_idle[spells.policy]
    latest = named & ~(spells.since <= last_day(spells.since[named]) - _LATEST_DAYS)
    outside, before = count(latest & ~spells.randomized), count(named & ~spells.randomized) * (count(latest) > 0)
    return int(next((each for each in (outside, before) if each.sum() > _MINOR * latest.sum()), count(latest)).argmax())


def _answers(
    labels: tuple[Labels, ...], shares: dict[str, float], reference: str, contrasts: tuple[Contrast, ...]
) -> dict[str, str]:
    made = ", ".join(f"{name} {share:.0%}" for name, share in list(shares.items())[:_MOST_POLICIES])
    without = sum(each.bads for each in labels if each.policy == NO_POLICY)
    judged = [each.targeting for each in contrasts if each.targeting]
    features = dict.fromkeys(name for each in judged for name in each.features)
    predictable = f"Yes, from {', '.join(features)}." if features else "No feature was found to predict it."
    share = shares.get(reference, 0)
    return dict(
        zip(
            QUESTIONS,
            (
                (f"Of the matured loans with a policy: {made}." if made else "No matured loan has one.")
                + f" {without:,} bad loans have none on record." * bool(without),
                predictable if judged else "It cannot be told without two policies side by side.",
                f"{'Yes' if share >= 1 - _MINOR else 'No'}. It is taken to run under {reference}, "
                f"which made {share:.0%} of those labels.",
            ),
            strict=True,
        )
    )


def _warnings(reading: Reading, labels: tuple[Labels, ...], contrasts: tuple[Contrast, ...]) -> Iterator[str]:
    book = reading.book
    for each in contrasts:
        if each.effect and each.effect.e_value:
            yield (
                f"Policy {each.policy} was not assigned at random. "
                f"Something unrecorded that multiplies both the chance of getting it and "
                f"of going bad by {each.effect.e_value:.2f} would explain its effect away, and could as well hide one."
            )
    reaged = [each.reaged / each.loans for each in labels if each.policy != NO_POLICY and each.loans >= 100]
    if reaged and max(reaged) - min(reaged) > 0.02:
        yield (
            "The policies re-age different shares of accounts. Re-ageing resets days late, "
            "so it can hide bads and not prevent them."
        )
    if not isinstance(outcomes := book.outcomes(), Unknown) and outcomes.may_be_understated(
        reading.treated[book.loans]
    ):
        yield (
            "Gaps in the history, or loans sold or lost from it, could hide bads. If one policy has more of them, "
            "its effect is biased."
        )
