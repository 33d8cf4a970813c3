"""Every application made by a date, with its decision and booking."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lender_ops.book import scale
from lender_ops.book.columns import floats, is_one_of, last_day, only, places
from lender_ops.book.cutoffs import Cutoffs
from lender_ops.book.draws import Draws
from lender_ops.ledger import merging
from lender_ops.ledger.columns import NO_KNOCKOUT
from lender_ops.ledger.kinds import APPLICATION, BOOKING, DECISION
from lender_ops.ledger.tables import LINE_BITS
from lender_ops.ledger.view import View
from lender_ops.stats import Floats, Ints, Mask

UNVERSIONED = "unversioned"
_DECIDED = ("decision", "knockout", "override", "approval_probability", "decided_by_fallback", "bad_elsewhere")


@dataclass(frozen=True)
class Applications:
    ids: pa.Array
    day: Floats
    """When it was made, or else when it was booked."""
    plain_score: Floats
    """The score as the lender writes it, of any version. A grade is its place in the list, from 0."""
    score_version: pa.ChunkedArray
    version_in_force: str | None
    safety: Floats
    """Higher is safer. NaN without a score of the version in force, since versions do not share a scale."""
    pd: Floats
    amount: Floats
    """Asked for, or else lent, in minor units."""
    principal: Floats
    """Lent, or else asked for."""
    pricing_version: pa.ChunkedArray
    segment: pa.ChunkedArray
    approved: Mask
    declined: Mask
    knocked_out: Mask
    override_stated: Mask
    override: Mask
    probability: Floats
    fell_back: Mask
    """Decided by the lender's own cutoff, because our answer did not reach it."""
    draws: Draws
    below_cutoff: Mask
    booked_day: Floats
    is_loan: Mask
    bad_elsewhere: Floats
    statement_ids: pa.ChunkedArray
    statement_owner: Ints
    """The application that each of the ledger's application rows is about, or -1."""

    def __len__(self) -> int:
        return len(self.day)

    @cached_property
    def in_a_draw(self) -> Mask:
        """They had a logged chance, whatever anyone did about the result."""
        by_chance = self.probability < 1
        by_chance[self.draws.application] = True  # a lottery that takes everyone picks nobody by hand
        return by_chance & (self.probability > 0)

    @cached_property
    def won(self) -> Mask:
        """Assigned a loan by a draw. In an imported test, an override reversed what was assigned."""
        won = self.approved ^ self.override
        won[self.draws.application] = self.draws.won
        return won & self.in_a_draw

    @cached_property
    def randomized(self) -> Mask:
        return self.in_a_draw & ~self.override

    @cached_property
    def hand_picked(self) -> Mask:
        """Approved against the policy, and not at random."""
        return self.approved & ~self.randomized & (self.override | self.below_cutoff | self.knocked_out)

    @property
    def booked_or_applied(self) -> Floats:
        return np.fmax(self.booked_day, self.day)

    def between(self, first_day: float, last: float) -> Mask:
        return (self.day >= first_day) & (self.day <= last)

    def only(self, kept: Mask) -> Applications:
        place = np.append(np.where(kept, kept.cumsum() - 1, -1), [-1, -1])
        columns: dict[str, Any] = {
            name: value[kept] if isinstance(value, np.ndarray) else value.filter(kept)
            for name in self.__dataclass_fields__
            if isinstance(value := getattr(self, name), np.ndarray | pa.Array | pa.ChunkedArray)
            and not name.startswith("statement_")
        }
        return replace(self, **columns, draws=self.draws.moved(place), statement_owner=place[self.statement_owner])


def read_applications(
    view: View, cutoffs: Cutoffs, day: int, serviced_ids: pa.Array, logged_draws: pa.Table
) -> tuple[Applications, Ints]:
    """Also returns the application of each of `serviced_ids`: -1 if it came after `day`, -2 if there is none."""
    score = cutoffs.latest
    fields = ["grade" if score and score.grades else "score", "amount", "pricing_version"]
    fields += ["applied_at"] * cutoffs.ever_moved
    stated = view.statements(APPLICATION, ["application_id", "applied_on", "score_version", "pd", "segment", *fields])
    decided = view.statements(DECISION, ["application_id", *_DECIDED])
    booked = view.statements(BOOKING, ["application_id", "booked_on", "principal"])
    parts = (stated, decided, booked)
    every_id = pa.chunked_array([c for part in parts for c in part["application_id"].chunks], pa.string())
    encoded = every_id.combine_chunks().dictionary_encode()
    ids = encoded.dictionary
    owners = np.split(encoded.indices.to_numpy().astype(np.int64), np.cumsum([len(stated), len(decided)]))
    in_order = zip(parts, owners, strict=True)
    if len(logged_draws):  # a later tape's refreshed scores must not move a drawn loan, least of all a bad one
        order = np.argsort(_was_logged(stated, owners[0], logged_draws, ids), kind="stable")
        in_order = zip((stated.take(order), *parts[1:]), (owners[0][order], *owners[1:]), strict=True)
    merged = [
        merging.latest_of_each(part.drop_columns(["id", "application_id"]), owner, len(ids)) for part, owner in in_order
    ]
    facts = pa.table({name: part[name] for part in merged for name in part.column_names})
    serviced_owner = places(pa.chunked_array([serviced_ids]), ids)
    serviced = np.zeros(len(ids), bool)
    serviced[serviced_owner[serviced_owner >= 0]] = True

    made = floats(pc.coalesce(facts["applied_on"], facts["booked_on"]))
    by_then = ~(made > day)
    kept_place = np.append(np.where(by_then, by_then.cumsum() - 1, -1), -2)
    facts, made = facts.filter(by_then), made[by_then]
    booked_day = floats(facts["booked_on"])
    turned_away = is_one_of(facts["decision"], "declined", "withdrawn")
    funded = (floats(facts["principal"]) > 0) | serviced[by_then]
    is_loan = (booked_day <= day) | (np.isnan(booked_day) & funded & ~turned_away)
    declined = is_one_of(facts["decision"], "declined")
    any_version = scale.safety(score, facts)
    if cutoffs.challengers:
        facts = facts.set_column(
            facts.column_names.index("score_version"),
            "score_version",
            _named(facts["score_version"], made, cutoffs.challengers),
        )
    version = in_force(facts["score_version"], made)
    safety = np.where(is_another(facts["score_version"], version), np.nan, any_version)
    asked, lent = (only(floats(facts[name]) > 0, floats(facts[name])) for name in ("amount", "principal"))
    approved = is_one_of(facts["decision"], "approved") | is_loan
    ids, fell_back = ids.filter(by_then), floats(facts["decided_by_fallback"]) == 1
    # For a drawn application the log has the last word. A lender's export may call every winner an override.
    draws, override = Draws.of(logged_draws, ids), (floats(facts["override"]) == 1) | (declined & is_loan)
    probability = floats(facts["approval_probability"]).copy()
    probability[draws.application] = draws.probability
    probability[draws.corrected] = probability[fell_back] = np.nan
    override[draws.application] = np.where(
        draws.won, (declined & ~is_loan)[draws.application], approved[draws.application]
    )
    override[draws.application] &= ~fell_back[draws.application]
    applications = Applications(
        ids=ids,
        day=made,
        plain_score=any_version if score and score.higher_is == "safer" else -any_version,
        score_version=facts["score_version"],
        version_in_force=version,
        safety=safety,
        pd=floats(facts["pd"]),
        amount=np.where(np.isnan(asked), lent, asked),
        principal=np.where(np.isnan(lent), asked, lent),
        pricing_version=facts["pricing_version"],
        segment=facts["segment"],
        approved=approved,
        declined=declined & ~is_loan,
        knocked_out=pc.not_equal(facts["knockout"], NO_KNOCKOUT).fill_null(False).to_numpy(),
        override_stated=facts["override"].is_valid().to_numpy(),
        override=override,
        probability=probability,
        fell_back=fell_back,
        draws=draws,
        below_cutoff=safety < cutoffs.faced(facts, made),
        booked_day=np.where(is_loan, booked_day, np.nan),
        is_loan=is_loan,
        bad_elsewhere=floats(facts["bad_elsewhere"]),
        statement_ids=stated["id"],
        statement_owner=kept_place[owners[0]],
    )
    return applications, kept_place[serviced_owner]


def _was_logged(stated: pa.Table, owner: Ints, logged_draws: pa.Table, ids: pa.Array) -> Mask:
    """Which statements were written together with their application's draw."""
    batch = np.full(len(ids) + 1, -1)
    batch[places(logged_draws["application_id"], ids)] = logged_draws["id"].to_numpy() >> LINE_BITS
    return np.asarray(stated["id"].to_numpy() >> LINE_BITS == batch[owner])


def _named(versions: pa.ChunkedArray, days: Floats, challengers: list[str]) -> pa.ChunkedArray:
    """A score with no version is the lender's own, and must not be taken for a challenger's."""
    own = ~is_one_of(versions, *challengers)
    return versions.fill_null(in_force(versions.filter(own), days[own]) or UNVERSIONED)


def is_another(versions: pa.ChunkedArray, version: str | None) -> Mask:
    return np.asarray(pc.not_equal(versions, pa.scalar(version, pa.string())).fill_null(False).to_numpy())


def in_force(versions: pa.ChunkedArray, days: Floats) -> str | None:
    """The version in force is the commonest on the latest day that names one. No version counts as it too."""
    stated = versions.is_valid().to_numpy()
    if not stated.any():
        return None
    latest = stated & ~(days < last_day(days[stated]))
    tally = pc.value_counts(versions.filter(latest))
    return str(tally.field("values")[int(tally.field("counts").to_numpy().argmax())].as_py())
