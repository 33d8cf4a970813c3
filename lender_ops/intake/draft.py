"""Guesses a map and the settings from a user's own file, and lists what a person must confirm."""

import re
from dataclasses import dataclass, field

import numpy as np

from lender_ops.errors import Refused
from lender_ops.intake.profiling import Profile, profiles
from lender_ops.intake.source import Source
from lender_ops.ledger.columns import NUMERIC, STANDARD, Column
from lender_ops.names import looks_protected, name_key, words_of

_SYNONYMS = {
    "application_id": "app_id application_number application_no loan_id loan_number loan_no account_id id",
    "applicant_id": "customer_id borrower_id member_id client_id",
    "applied_at": "application_date app_date applied applied_on applied_date submitted_at created_at",
    "amount": "requested_amount amount_requested loan_amount loan_amnt",
    "score": "credit_score fico fico_score bureau_score risk_score sub_grade grade rating ratings risk_grade",
    "pd": "predicted_pd probability_of_default",
    "segment": "channel product",
    "decision": "approved credit_decision",
    "booked_at": "booking_date booked_date funded_at funded_date origination_date disbursement_date issue_d issue_date",
    "principal": "funded_amount funded_amnt original_balance disbursed_amount",
    "term_months": "term loan_term tenor",
    "rate": "interest_rate int_rate apr",
    "as_of": "as_of_date report_date reporting_date snapshot_date period",
    "status": "loan_status account_status",
    "status_at": "status_date closed_at closed_date close_date",
    "days_past_due": "dpd days_late days_delinquent",
    "worst_days_past_due": "max_dpd worst_dpd",
    "balance": "current_balance outstanding_balance out_prncp",
    "received": "total_received total_paid total_pymnt",
    "bad": "default defaulted default_flag is_bad bad_flag default_payment_next_month",
    "bad_at": "default_date",
    "surname": "last_name",
    "zip": "zip_code postcode postal_code",
}
_MEANINGS = {
    "status": {
        "sold": r"\bsold\b",
        "charged_off": r"charged?.?off|writt?en?.?off",
        "open": r"current|active|\bopen\b|\blate\b|grace|delinq|arrears",
        "paid_off": r"fully.?paid|paid.?(off|in full)|^paid$|repaid",
    },
    "decision": {
        "declined": r"declin|den(y|ied)|reject|not approved|^(0|false|no|n)$",
        "approved": r"^approv|^accept|^(1|true|yes|y)$",
        "referred": "^refer",
        "withdrawn": "withdr|cancel",
    },
}
_LEFT_OUT = {
    "perhaps not known at application": r"pymnt|recover|settlement|prncp|total_rec|hardship|^(last|next)_|"
    r"paid|charge_?off|default|funded|installment|issue|grade",
    "identifies a person or a record": r"(^|_)(id|(first|last|full)?name|e_?mail|phone|"
    r"ssn|address|url|dob|birth(date|day)?)(_|$)",
}
_MOST_CATEGORIES = 200


@dataclass
class Draft:
    columns: dict[str, str] = field(default_factory=dict)
    values: dict[str, dict[str, str | None]] = field(default_factory=dict)
    missing: dict[str, list[str]] = field(default_factory=dict)
    scale: dict[str, float] = field(default_factory=dict)
    ambiguous_dates: list[str] = field(default_factory=list)
    grades: list[str] = field(default_factory=list)
    higher_is: str | None = None
    numeric: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    protected: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    to_confirm: list[str] = field(default_factory=list)

    def for_map_only(self) -> Draft:
        """Without what rests on drafted settings, for a workspace that already has its own."""
        missing = {name: codes for name, codes in self.missing.items() if name in self.columns}
        to_confirm = [each for each in self.to_confirm if " map" in each.lower() or each.startswith("Map")]
        return Draft(self.columns, self.values, missing, self.scale, self.ambiguous_dates, to_confirm=to_confirm)


def known_headings() -> set[str]:
    return {name_key(name) for column in STANDARD for name in _names_of(column)}


def draft_from(source: Source) -> Draft:
    draft, unused = Draft(), {name_key(profile.heading): profile for profile in profiles(source)}
    if not unused:
        raise Refused(f"{source.name} has a header but no rows, so there is nothing to draft from.")
    matched: dict[str, Profile] = {}
    for column in STANDARD:
        for key in map(name_key, _names_of(column)):
            if key in unused and (key == name_key(column.name) or _fits(column, unused[key])):
                matched[column.name] = unused.pop(key)
                _map_column(draft, column, matched[column.name])
                break
    for profile in unused.values():
        _classify(draft, profile)
    if "score" in matched:
        _describe_score(draft, matched["score"])
    if matched.keys() & {"status", "bad", "days_past_due"}:
        draft.to_confirm.append("Set [outcome] in the settings: it says what a bad loan is, and has no default.")
    if "status" in matched and "as_of" not in matched:
        draft.to_confirm.append("The file has no as_of to map, so give each export's date with `import --as-of DATE`.")
    if "status" in matched and not matched.keys() & {"status_at", "days_past_due"}:
        draft.to_confirm.append(
            "Map status_at, the date on which a loan closed. Without it there are no vintage curves."
        )
    if draft.numeric or draft.categorical:
        draft.to_confirm.append("Check that every column under [features] was known when the person applied.")
    return draft


def _names_of(column: Column) -> list[str]:
    return [column.name, *_SYNONYMS.get(column.name, "").split()]


def _fits(column: Column, profile: Profile) -> bool:
    if not profile.tally:
        return False
    if column.type in ("date", "moment"):
        return profile.holds_dates()
    if column.type in NUMERIC and column.name != "score":
        return profile.number_codes() is not None
    return len(profile.tally) <= {"flag": 3, "choice": 50}.get(column.type, len(profile.tally))


def _map_column(draft: Draft, column: Column, profile: Profile) -> None:
    name = column.name
    draft.columns[name] = profile.heading
    if name in _MEANINGS:
        theirs = [value for value in profile.tally if name_key(value) not in map(name_key, column.choices)]
        draft.values[name] = {value: _meaning(name, value.lower()) for value in theirs[:50]}
        if theirs:
            draft.to_confirm.append(f"Check [values.{name}] in the map, and fill in any line that is commented out.")
    if column.type in NUMERIC and (codes := profile.number_codes()):
        draft.missing[name] = codes
    if column.high == 1 and (profile.numbers() > 1).sum() > len(profile.sample.drop_null()) / 2:
        draft.scale[name] = 0.01
    if column.type in ("date", "moment") and profile.dates_are_ambiguous():
        draft.ambiguous_dates.append(name)
        draft.to_confirm.append(f"Say whether {name} has the day or the month first, under [formats] in the map.")


def _meaning(name: str, value: str) -> str | None:
    """None, for a person to settle, unless the words point one way only."""
    found = [ours for ours, pattern in _MEANINGS[name].items() if re.search(pattern, value)]
    negated = name == "status" and re.search(r"\b(not|non|never)\W+(\w+\W*){1,2}$|\b(inactive|unpaid)", value)
    return found[0] if len(found) == 1 and not negated else None


def _grade_order(grade: str) -> list[str]:
    """A1 before A2 before A10, and AAA before AA+ before AA before AA-."""
    if found := re.fullmatch(r"(([a-z])\2*)([+-]?)", grade.casefold()):
        return [found[2].zfill(9), str(9 - len(found[1])), str("+ -".index(found[3] or " "))]
    return [part.zfill(9) for part in re.split(r"(\d+)", grade.casefold())]


def _describe_score(draft: Draft, profile: Profile) -> None:
    if profile.number_codes() is None and len(profile.tally) <= 100:
        draft.grades = sorted({grade.casefold(): grade for grade in profile.tally}.values(), key=_grade_order)
        draft.to_confirm.append("Check that the grades under [score] run from best to worst, and set the cutoff.")
    else:
        is_probability = np.fmax.reduce(profile.numbers(), initial=0) <= 1
        draft.higher_is = "riskier" if is_probability else "safer"
        draft.to_confirm.append(f"Check that a higher score is {draft.higher_is}, under [score], and set the cutoff.")


def _classify(draft: Draft, profile: Profile) -> None:
    words = words_of(profile.heading)
    if looks_protected(profile.heading):
        draft.protected.append(profile.heading)
        return
    reason = next((why for why, pattern in _LEFT_OUT.items() if re.search(pattern, words)), None)
    if len(profile.tally) < 2:
        reason = "empty or constant"
    elif reason is None and (codes := profile.number_codes()) is not None:
        draft.numeric.append(profile.heading)
        draft.missing |= {profile.heading: codes} if codes else {}
        return
    elif reason is None and profile.holds_dates():
        reason = "dates"
    elif reason is None and len(profile.tally) > _MOST_CATEGORIES:
        reason = "too many different values"
    if reason:
        draft.left_out.setdefault(reason, []).append(profile.heading)
    else:
        draft.categorical.append(profile.heading)
