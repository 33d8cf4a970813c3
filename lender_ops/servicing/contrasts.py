"""The verdict on each policy against the reference."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lender_ops.servicing.accounts import Accounts
from lender_ops.servicing.assignment import comparable
from lender_ops.servicing.common_policy import CommonPolicy
from lender_ops.servicing.effect import Fitted
from lender_ops.servicing.findings import Contrast, Effect, Verdict
from lender_ops.settings import Servicing
from lender_ops.stats.effects import e_value

_FEWEST_OF_EACH, _NEARLY_ALL = 20, 0.98
_EVERY_LOAN = 0.9
"""Loans that never fall behind dilute a policy that reaches this share, so `none` must see any material shift."""
_GROSS = 4
"""A uniform shift also reorders loans a little. It is a change of ranking only at this many times the material loss."""
_SPREAD_ALLOWANCE = 1.5
"""Searching every feature costs power, so the spread that it must be able to see is this many times the shift."""


class Contrasts:
    def __init__(
        self, accounts: Accounts, names: tuple[str, ...], reference: int, others: Sequence[int], settings: Servicing
    ) -> None:
        self._names, self._settings, each = names, settings, settings.error_rate / 2 / max(len(others), 1)
        self._is_diluted = bool(np.average(accounts.exposed, weights=accounts.weight) > _EVERY_LOAN)
        self._pairs = {policy: comparable(accounts, policy, reference, each) for policy in others}
        for policy, pair in self._pairs.items():
            bads = int(accounts.bad[pair.rows].sum())
            if not pair.lack and min(bads, int(pair.rows.sum()) - bads) < _FEWEST_OF_EACH:
                lack = (
                    f"its accounts need {_FEWEST_OF_EACH} bad and {_FEWEST_OF_EACH} good outcomes, "
                    f"so log the policy of those that cured too"
                )
                self._pairs[policy] = replace(pair, lack=lack)
        self._fits = {policy: Fitted(accounts, pair, each) for policy, pair in self._pairs.items() if not pair.lack}
        self.common = CommonPolicy(accounts, self._fits) if self._fits else None

    def __iter__(self) -> Iterator[Contrast]:
        for policy, pair in self._pairs.items():
            found = Contrast(
                policy=self._names[policy],
                design="randomized" if pair.is_randomized else "observational",
                accounts=int(pair.rows.sum()),
                verdict="unidentified",
                reason=f"Policy {self._names[policy]} cannot be compared with the reference: {pair.lack}.",
                targeting=pair.targeting,
            )
            if (fit := self._fits.get(policy)) and self.common:
                effect = Effect(
                    reference_bad_rate=fit.reference_bad_rate,
                    level=fit.level,
                    varies=fit.varies,
                    slices=tuple(fit.slices()),
                    smallest_level=fit.smallest_level,
                    smallest_spread=fit.smallest_spread,
                    smallest_gini_loss=self.common.loss_from_a_segment(fit.smallest_spread),
                    gini_loss=self.common.loss_of(fit),
                    e_value=None if pair.is_randomized else e_value(1 + fit.level.value / fit.reference_bad_rate),
                )
                verdict, reason = self._judged(self._names[policy], fit, effect)
                if pair.targeting and (overlap := pair.targeting.overlap) < _NEARLY_ALL:
                    reason += f" It says nothing of the {1 - overlap:.0%} of accounts with no like under both policies."
                found = replace(found, verdict=verdict, reason=reason, effect=effect)
            yield found

    def _judged(self, name: str, fit: Fitted, effect: Effect) -> tuple[Verdict, str]:
        settings, level, loss, base = self._settings, effect.level, effect.gini_loss.value, effect.reference_bad_rate
        assert self.common
        moves = (
            f"Policy {name} changes its accounts' bad rate by {100 * level.value:+.1f} points "
            f"({100 * level.low:+.1f} to {100 * level.high:+.1f}), from {base:.1%}."
        )
        is_gross = (
            fit.is_shifted
            and min(self.common.gini_loss(level.value * each) for each in fit.shapes)
            >= _GROSS * settings.material_gini_loss
        )
        if (fit.varies and loss >= settings.material_gini_loss) or is_gross:
            where = "".join(
                f" Where {s.feature} {s.which}, that is {100 * s.effect.value:+.1f}, "
                f"and elsewhere {100 * s.effect_elsewhere.value:+.1f}."
                for s in effect.slices[:1]
            )
            return (
                "ranking_change",
                f"{moves}{where} A model trained under it loses {loss:.1%} of its Gini under the reference.",
            )
        is_level = fit.is_shifted and abs(level.value) >= settings.material_shift * base
        must_see = settings.must_see(base)
        least = min(must_see, settings.material_shift * base) if self._is_diluted and not is_level else must_see
        seen = (
            f"a shift of {100 * effect.smallest_level:.1f} points, or an effect that varies between accounts by "
            f"{100 * effect.smallest_spread:.1f} points, which would cost {effect.smallest_gini_loss:.1%} of the Gini"
        )
        if effect.smallest_level > least or effect.smallest_spread > _SPREAD_ALLOWANCE * must_see:
            return (
                "unidentified",
                f"{moves} There are too few accounts to rule out a material effect. "
                f"The smallest that they could show is {seen}.",
            )
        ranking = (
            f" Its effect varies, at a cost of only {loss:.2%} of the Gini."
            if fit.varies
            else " No change of ranking was found."
        )
        return (
            "level_shift" if is_level else "none",
            f"{moves}{ranking} The smallest effect that it could have seen is {seen}.",
        )
