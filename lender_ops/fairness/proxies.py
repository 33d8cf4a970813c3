"""The proxy screen: what a feature tells of a group, how much of its gap it drives, and what it adds to prediction."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import special
lazy import lightgbm

from lender_ops.book.book import Book
from lender_ops.book.columns import floats
from lender_ops.fairness import findings
from lender_ops.fairness.findings import PROXIES, Proxy, Together
from lender_ops.fairness.groups import Groups
from lender_ops.fairness.same_risk import Matured
from lender_ops.results import Check, Estimate, Status, Unknown, by_gravity
from lender_ops.scoring.examples import Examples
from lender_ops.stats import Z95, Floats, Ints, Mask
from lender_ops.stats.boosting import REPEATABLE
from lender_ops.stats.logistic import Logistic
from lender_ops.stats.normal import normal_interval
from lender_ops.stats.ranking import auc_of_counts, plain_auc
from lender_ops.stats.sampling import thinned

_MOST_ROWS, _MOST_CELLS, _MOST_GROUPS, _MOST_TESTED = 20_000, 3_000_000, 5, 20
_BINS, _PRIOR_ROWS, _SWEEPS = 12, 10, 12
_BEYOND_CHANCE = 3.5
_FEWEST_OF_EACH = 40
_TREES = {"objective": "binary", "num_iterations": 40, "learning_rate": 0.2, "num_leaves": 8, "max_bin": 15}


class Screen:
    """`opinion` is the score, or where there is none the decision. Higher is better for the applicant."""

    def __init__(
        self, book: Book, window: Mask, opinion: Floats, loans: Matured | Unknown, types: dict[str, str]
    ) -> None:
        most = min(_MOST_ROWS, _MOST_CELLS // len(types))
        self._book, self._loans, self._opinion, self._types = book, loans, opinion, types
        self._window, self._most, self.features = window & ~book.applications.knocked_out, most, list(types)
        self._matured = (
            np.zeros_like(window) if isinstance(book.outcomes(), Unknown) else thinned(Examples.of(book).rows, most)
        )
        self._scored = thinned(self._window & ~np.isnan(opinion), most)

    def _sample_for(self, groups: Groups) -> Mask:
        """Each group is thinned by itself, so that a small one or a held-aside sample stays whole."""
        sizes = np.bincount(groups.codes[self._window], minlength=len(groups.labels))[:-1]
        largest = [each for each in np.argsort(-sizes, kind="stable") if each != groups.reference][:_MOST_GROUPS]
        chosen = [
            each for each in (groups.reference, *largest) if sizes[each] >= self._book.settings.fairness.min_group
        ]
        rows = np.zeros_like(self._window)
        for place in chosen if groups.reference in chosen[:1] and len(chosen) > 1 else ():
            rows |= thinned(self._window & (groups.codes == place), self._most // max(len(chosen), 3))
        return rows

    def run(self, attributes: list[Groups], error_rate: float) -> tuple[list[Proxy], list[Together]]:
        samples = [self._sample_for(groups) for groups in attributes]
        self._read = np.logical_or.reduce([self._matured, self._scored, *samples])
        self._codes = np.array([_binned(column) for column in self._book.features(self._read, self._types).columns])
        self._half = np.random.default_rng(0).random(self._read.sum()) < 0.5
        proxies, together = list[Proxy](), list[Together]()
        for groups, rows in zip(attributes, samples, strict=True):
            if rows.any():
                codes = np.where(rows, groups.codes, -1)[self._read]
                proxies += self._of(groups, codes, error_rate / len(attributes))
                together += self._together(groups, codes)
        return proxies, together

    def _of(self, groups: Groups, codes: Ints, error_rate: float) -> Iterator[Proxy]:
        settings, reference = self._book.settings, codes == groups.reference
        others = [each for each in np.unique(codes[codes >= 0]).tolist() if each != groups.reference]
        aucs = np.array([self._aucs(codes == each, reference) for each in others])
        errors = np.sqrt((1 / np.bincount(codes + 1)[np.add(others, 1)] + 1 / reference.sum()) / 12)[:, None]
        gaps, sure = [self._gaps(codes == each, reference) for each in others], aucs - _BEYOND_CHANCE * errors
        strong = (aucs >= settings.fairness.proxy_auc) & (sure > 0.5)
        best, is_strong = (
            (4 * strong + 2 * np.array([[gap > 0] for gap, _ in gaps]) + sure).argmax(axis=0),
            strong.any(axis=0),
        )
        tested = [each for each in np.argsort(-aucs.max(axis=0)) if is_strong[each]][:_MOST_TESTED]
        for place, name in enumerate(self.features):
            entry, (whole, parts) = settings.entry(name), gaps[best[place]]
            penalty = self._unwarranted(place, parts[place]) if place in tested else None
            status: Status = "watch" if is_strong[place] and not (entry.ruling == "allowed" and entry.why) else "pass"
            if penalty and penalty.value >= settings.fairness.material_penalty:
                chance = special.ndtr(-penalty.value * Z95 / (penalty.high - penalty.value))
                status = "fail" if chance < error_rate / len(tested) else status
            drives, adds = float(parts[place] / whole) if whole else None, self._adds[place] if self._adds else None
            group, auc = groups.labels[others[best[place]]], float(aucs[best[place], place])
            yield Proxy(name, groups.attribute, group, auc, drives, adds, penalty, entry.ruling, status)

    def _aucs(self, group: Mask, reference: Mask) -> list[float]:
        """Each half of the people is ranked by the rates in the other half."""
        rows = group | reference
        found, cell = [], (2 * self._half + group)[rows]
        for codes in self._codes[:, rows]:
            counts = np.bincount(4 * codes + cell, minlength=4 * (codes.max() + 1)).reshape(-1, 2, 2)
            rates = (counts[..., 1] + _PRIOR_ROWS * group[rows].mean()) / (counts.sum(axis=2) + _PRIOR_ROWS)
            aucs = [auc_of_counts(rates[:, 1 - half], counts[:, half, 1], counts[:, half, 0]) for half in (0, 1)]
            found.append(float(np.mean(aucs)))
        return found

    def _together(self, groups: Groups, codes: Ints) -> Iterator[Together]:
        for place in np.unique(codes[(codes >= 0) & (codes != groups.reference)]).tolist():
            rows, group = np.isin(codes, [place, groups.base]), codes == place
            # A quarter of the people give each bin's rate, a quarter fit the trees, and the rest test them.
            fit, test = rows & self._half, rows & ~self._half
            quarter = fit & (np.arange(len(fit)) % 2 == 0)
            columns = self._log_odds(group, quarter)
            trees = lightgbm.train(
                _TREES | REPEATABLE, lightgbm.Dataset(columns[fit & ~quarter], group[fit & ~quarter])
            )
            auc = max(
                plain_auc(np.asarray(trees.predict(columns[test], num_threads=1)), group[test]),
                plain_auc(columns[test].sum(axis=1), group[test]),
            )
            yield Together(
                groups.attribute, groups.labels[place], max(auc, *self._aucs(group, codes == groups.reference))
            )

    def _log_odds(self, event: Mask, among: Mask) -> Floats:
        """For each row and feature, the weight of evidence of its bin among these rows."""
        usual, columns = (event[among].sum() + 0.5) / (among.sum() + 1), []
        prior = _PRIOR_ROWS / min(usual, 1 - usual) / 2
        for codes in self._codes:
            events, counts = (np.bincount(codes[each], minlength=codes.max() + 1) for each in (among & event, among))
            columns.append((special.logit((events + prior * usual) / (counts + prior)) - special.logit(usual))[codes])
        return np.array(columns).T

    @cached_property
    def _parts(self) -> Floats:
        """Each feature's part of the opinion, in an additive model of it that is fitted by backfitting."""
        rows, tables = self._scored[self._read], [np.zeros(codes.max() + 1) for codes in self._codes]
        rest, fitted = self._opinion[self._scored], self._codes[:, rows]
        rest = rest - rest.sum() / max(len(rest), 1)
        for _ in range(_SWEEPS):
            for codes, table in zip(fitted, tables, strict=True):
                rest += table[codes]
                table[:] = np.bincount(codes, rest, len(table)) / (
                    np.bincount(codes, minlength=len(table)) + _PRIOR_ROWS
                )
                rest -= table[codes]
        return np.array([table[codes] for table, codes in zip(tables, self._codes, strict=True)])

    def _gaps(self, group: Mask, reference: Mask) -> tuple[float, Floats]:
        """How far the group is below the reference, or 0 if it is not clearly so, and each feature's part in that."""
        opinion = self._opinion[self._read]
        own, base = (opinion[each & ~np.isnan(opinion)] for each in (group, reference))
        parts = self._parts[:, reference].mean(axis=1) - self._parts[:, group].mean(axis=1)
        if min(len(own), len(base)) < _FEWEST_OF_EACH:
            return 0.0, parts
        gap = float(base.mean() - own.mean())
        return gap if gap > _BEYOND_CHANCE * np.sqrt(own.var() / len(own) + base.var() / len(base)) else 0.0, parts

    def _unwarranted(self, feature: int, gap: float) -> Estimate | None:
        """If the score overrates a feature, then at the same score those whom it favours go bad more."""
        if isinstance(loans := self._loans, Unknown) or gap <= 0 or not (rows := loans.rows & self._matured).any():
            return None
        part = self._parts[feature, rows[self._read]]
        if min(loans.bad[rows].sum(), (~loans.bad[rows]).sum()) < _FEWEST_OF_EACH or not (spread := part.std()):
            return None
        fit = Logistic.fit(np.column_stack([(part - part.mean()) / spread, loans.terms(rows)]), loans.bad[rows], 5.0)
        value, error = gap / spread * np.array([fit.weights[0], np.sqrt(fit.covariance[0, 0])])
        return normal_interval(float(value), float(error))

    @cached_property
    def _adds(self) -> list[float]:
        """A scorecard is fitted to half of the loans. Each feature is taken out by one Newton step."""
        if not self._matured.any():
            return []
        rows, bad = self._matured[self._read], Examples.of(self._book).bad[self._read]
        fit, test = rows & self._half, rows & ~self._half
        if min((each & outcome).sum() for each in (fit, test) for outcome in (bad, ~bad)) < _FEWEST_OF_EACH:
            return []
        terms = np.column_stack([np.ones(len(bad)), self._log_odds(bad, fit)])
        card = Logistic.fit(terms[fit], bad[fit], np.append(10, np.full(len(self.features), 0.5)))
        without = card.weights[:, None] - card.covariance * card.weights / np.diag(card.covariance)
        full = plain_auc(terms[test] @ card.weights, bad[test])
        return [full - plain_auc(each.round(9), bad[test]) for each in (terms[test] @ without[:, 1:]).T]


def _binned(column: pa.ChunkedArray) -> Ints:
    if pa.types.is_string(column.type):
        return np.asarray(
            column.combine_chunks().dictionary_encode(null_encoding="encode").indices.to_numpy(), np.int64
        )
    values = floats(column)
    stated = values[~np.isnan(values)]
    edges = np.unique(stated)
    if len(edges) > 3 * _BINS:
        edges = np.unique(np.quantile(stated, np.arange(1, _BINS) / _BINS))
    return np.searchsorted(np.append(edges, np.inf), values)


def proxy_check(attribute: str, proxies: list[Proxy], together: list[Together], least_auc: float) -> Check | None:
    if not (own := [each for each in proxies if each.attribute == attribute]):
        return None
    worst = min(own, key=lambda each: (by_gravity(each), -each.auc))
    jointly = max((each for each in together if each.attribute == attribute), key=lambda each: each.auc)
    tells = f"{worst.feature} tells {attribute} = {worst.group} from the reference with an AUC of {worst.auc:.2f}"
    status = worst.status
    if status == "fail" and not (worst.penalty and worst.penalty.low > 0):
        message = f"{tells}. A model that reads it all but reads the attribute, so train one without it."
    elif status == "fail" and worst.penalty:
        message = (
            f"{tells}, and costs them {worst.penalty.value:.2f} log-odds that outcomes do not bear out. "
            f"Take it out of the score."
        )
    elif status == "watch":
        message = (
            f"{tells}. Give it a ruling in the catalog, and say why."
            if worst.ruling is None
            else f"{tells}, and is {worst.ruling.replace('_', ' ')}."
        )
    elif jointly.auc >= least_auc > worst.auc:
        status = "watch"
        message = (
            f"No one feature tells {attribute} = {jointly.group} from the reference, but together they do, "
            f"with an AUC of {jointly.auc:.2f}."
        )
    else:
        message = (
            f"No feature without a ruling stands in for {attribute}. Together they reach an AUC of {jointly.auc:.2f}."
        )
    return findings.check(attribute, PROXIES, status, message)
