"""Reads the protected attributes of a book's applicants."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pyarrow as pa

from lender_ops.book.book import Book
from lender_ops.book.columns import floats, last_day
from lender_ops.errors import Refused
from lender_ops.fairness import bisg
from lender_ops.fairness.findings import Coverage, Match
from lender_ops.fairness.groups import MOST_GROUPS, Groups
from lender_ops.ledger import merging
from lender_ops.ledger.protected import ATTRIBUTES
from lender_ops.settings import Protected
from lender_ops.stats import Mask

_SURNAME, _ZIP = (ATTRIBUTES.packed_column("text", name) for name in ("surname", "zip"))
_MOST_CROSSED, _MOST_ESTIMATED_CELLS = 8, 60
_HELD_ASIDE = 0.5


class People:
    def __init__(self, book: Book) -> None:
        self.book, self.settings, declared = book, book.settings.fairness, book.settings.protected
        columns = {n: ATTRIBUTES.packed_column("number" if each.bins else "text", n) for n, each in declared.items()}
        names = [*columns.values(), *[_SURNAME, _ZIP] * any(each.estimate for each in declared.values())]
        ids, stated = (
            pa.table({"application_id": book.applications.ids}),
            book.view.facts(ATTRIBUTES, [*dict.fromkeys(names)]),
        )
        self._table = merging.aligned(stated, ids, ATTRIBUTES.key).combine_chunks()
        self.singles: list[Groups] = []
        self.coverage: list[Coverage] = []
        self.lacks: dict[str, str] = {}
        """Why an attribute cannot be judged."""
        for name, attribute in declared.items():
            try:
                self._read(name, attribute, self._table[columns[name]])
            except Refused as error:
                self.lacks[name] = str(error).rstrip(".")

    def _read(self, name: str, attribute: Protected, column: pa.ChunkedArray) -> None:
        known = (
            Groups.of_numbers(name, floats(column), attribute.bins)
            if attribute.bins
            else Groups.of_text(name, column.combine_chunks())
        )
        if not attribute.estimate or not known.is_unknown.all():
            self._add(known, attribute, None)
        if attribute.estimate:
            texts = (self._table[each].combine_chunks() for each in (_SURNAME, _ZIP))
            found = bisg.estimated(next(texts), next(texts), self.settings, self.book.folder)
            groups = Groups.of_chances(
                name if known.is_unknown.all() else f"{name} (estimated)", found.labels, found.chances, found.place
            )
            same = np.array([-1 if (place := groups.place_of(each)) is None else place for each in known.labels])[
                known.codes
            ]
            confident = groups.codes != groups.unknown
            checked = confident & (same >= 0)
            agreement = (
                float(np.mean((same == groups.codes)[checked])) if checked.sum() >= self.settings.min_group else None
            )
            shares = (_share(each) for each in (found.has_surname, found.has_zip, ~groups.is_unknown, confident))
            self._add(groups, attribute, Match(*shares, agreement))  # type: ignore[call-arg]

    def _add(self, groups: Groups, attribute: Protected, match: Match | None) -> None:
        groups, known = self._with_reference(groups, attribute), _share(~groups.is_unknown)
        note = "Estimated from surname and ZIP code." if match else f"Known for {known:.0%} of applications."
        if not known:
            self.lacks[groups.attribute] = "no application has " + (
                "a surname or ZIP code that is in the tables" if match else "a value for it"
            )
        elif groups.reference is None:
            sizes = zip(groups.labels[:-1], groups.sizes(np.ones(len(groups.codes), bool)), strict=False)
            listed = ", ".join([name for name, size in sizes if size >= self.settings.small_cell][:12])
            self.lacks[groups.attribute] = (
                f"its reference, {attribute.reference!r}, is not one of its groups ({listed})"
            )
        elif known < _HELD_ASIDE:
            note += " The findings hold for everyone only if that sample was drawn at random."
        self.singles.append(groups)
        reference = None if groups.reference is None else groups.labels[groups.reference]
        self.coverage.append(Coverage(groups.attribute, known, reference, note, match))

    def _with_reference(self, groups: Groups, attribute: Protected) -> Groups:
        applications = self.book.applications
        if attribute.reference is None:
            decided = (applications.approved | applications.declined) & applications.declined.any()
            return groups.against_the_best(applications.approved, decided, self.settings.min_group)
        if attribute.bins and attribute.reference.replace(".", "", 1).isdigit():
            inside = Groups.of_numbers("", np.array([float(attribute.reference)]), attribute.bins)
            return replace(groups, reference=int(inside.codes[0]))
        return replace(groups, reference=groups.place_of(attribute.reference))

    @cached_property
    def judged(self) -> list[Groups]:
        return [each for each in self.singles if each.attribute not in self.lacks]

    @cached_property
    def crossed(self) -> list[Groups]:
        """Each pair of attributes, unless it would have too many cells."""
        found = []
        for pair in combinations(self.judged[:_MOST_CROSSED], 2):
            first, second = sorted(pair, key=lambda each: each.chances is not None)
            most = 5 * MOST_GROUPS if second.chances is None else _MOST_ESTIMATED_CELLS
            is_itself = second.attribute == f"{first.attribute} (estimated)"
            if first.chances is None and not is_itself and first.unknown * second.unknown <= most:
                found.append(first.crossed(second))
        return found

    def window(self, days: int | None) -> Mask:
        """The applications of the book's latest so many days. A book that is mostly undated is one window."""
        day = self.book.applications.day
        if days is None or _share(np.isnan(day)) > 0.5:
            return np.ones(len(day), bool)
        return day > last_day(day) - days

    def rows(self) -> pa.Table:
        """Each application's groups, and for an estimate its chances."""
        columns = {"application_id": self.book.applications.ids}
        for each in self.singles:
            columns[each.attribute] = pa.DictionaryArray.from_arrays(each.codes, list(each.labels))
            for name, chance in zip(each.labels, () if each.chances is None else each.chances.T, strict=False):
                columns[f"{each.attribute}: {name}"] = chance.round(4)
        return pa.table(columns)


def _share(rows: Mask) -> float:
    return float(rows.sum() / max(len(rows), 1))
