"""Stages 3 and 4: every loan's risk under the reference policy, and how models fare under that one policy."""

from collections.abc import Iterator, Mapping

import numpy as np
from scipy import special

from lender_ops.results import Estimate
from lender_ops.servicing.accounts import Accounts
from lender_ops.servicing.effect import Fitted
from lender_ops.servicing.findings import Grade, Grid, Standardized
from lender_ops.stats import Z95, Floats
from lender_ops.stats.calibration import expected_calibration_error
from lender_ops.stats.logistic import fitted_on
from lender_ops.stats.ranking import expected_auc
from lender_ops.stats.sampling import thinned

APPROVAL_RATE = 0.8
_MOST_ROWS, _DRAWS, _SEGMENT = 40_000, 39, 0.3


class CommonPolicy:
    """Each label is relieved of its policy's fitted effect, and a scorecard of what remains stands for the truth."""

    def __init__(self, accounts: Accounts, fits: Mapping[int, Fitted]) -> None:
        self._accounts, self._fits, self._rows = accounts, fits, thinned(np.ones(len(accounts.bad), bool), _MOST_ROWS)
        self._effects = {policy: fit.effects() for policy, fit in fits.items()}
        self._relieved = accounts.bad - sum(
            each * (accounts.policy == policy) for policy, each in self._effects.items()
        )
        self._weight, x = accounts.weight[self._rows], accounts.x[self._rows]
        fit_on = thinned(np.ones(len(accounts.bad), bool), 3 * _MOST_ROWS)
        counts = accounts.weight[fit_on] / accounts.weight[fit_on].mean()
        self.risk = special.expit(
            fitted_on(accounts.x[fit_on], self._relieved[fit_on].astype(float), counts).log_odds(x)
        )
        self._exposure = np.ones(len(x))
        if not accounts.exposed.all():
            self._exposure = special.expit(fitted_on(accounts.x[fit_on], accounts.exposed[fit_on], counts).log_odds(x))
        self._best = self._auc(self.risk, self.risk)

    def _auc(self, score: Floats, risk: Floats) -> float:
        return expected_auc(score, risk, self._weight)

    def _with(self, effects: Floats) -> Floats:
        return np.asarray(np.clip(self.risk + self._exposure * effects[self._rows], 1e-6, 1 - 1e-6))

    def gini_loss(self, effects: Floats) -> float:
        """A score that hardly ranks has little to lose, so its Gini counts as 0.1."""
        return max(self._best - self._auc(self._with(effects), self.risk), 0) / max(self._best - 0.5, 0.05)

    def loss_of(self, fit: Fitted) -> Estimate:
        draw = np.random.default_rng(0)
        value, drawn = self.gini_loss(fit.effects()), [self.gini_loss(fit.effects(draw)) for _ in range(_DRAWS)]
        return Estimate(value, min(value, *drawn), max(value, *drawn))

    def loss_from_a_segment(self, spread: float) -> float:
        """If an effect of this spread fell on three accounts in ten, with no regard to their risk."""
        inside = np.random.default_rng(0).random(len(self._rows)) < _SEGMENT
        return self.gini_loss(spread * inside / np.sqrt(_SEGMENT * (1 - _SEGMENT)))

    def standardized(self) -> Standardized:
        accounts, weight = self._accounts, self._accounts.weight
        seen, value = (float(np.average(each, weights=weight)) for each in (accounts.bad, self._relieved))
        variance = seen * (1 - seen) / weight.sum()
        variance += (
            sum(np.average(accounts.policy == each, weights=weight) * fit.error for each, fit in self._fits.items())
            ** 2
        )
        reach = float(Z95 * np.sqrt(variance))
        return Standardized(seen, Estimate(value, max(value - reach, 0), value + reach))

    def _trained_under(self, names: tuple[str, ...], reference: int) -> dict[str, Floats]:
        return {names[reference]: self.risk} | {
            names[each]: self._with(effects) for each, effects in self._effects.items()
        }

    def grades(self, names: tuple[str, ...], reference: int, loss_given_default: Floats | None) -> Iterator[Grade]:
        accounts, weight = self._accounts, self._weight / self._weight.sum()
        treated = accounts.weight[accounts.exposed].sum()
        mixed = sum(
            each * accounts.weight[accounts.policy == policy].sum() / treated for policy, each in self._effects.items()
        )
        models = {f"Trained under {name}": risk for name, risk in self._trained_under(names, reference).items()}
        models["Trained on the labels as they are"] = self._with(np.asarray(mixed))
        lent, best = weight * np.nan_to_num(accounts.amount[self._rows]), self._approves(self.risk)
        own = (
            {}
            if np.isnan(accounts.safety).mean() > 0.01
            else {"Your score": np.nan_to_num(-accounts.safety[self._rows], nan=np.inf)}
        )
        for name, pd in (models | own).items():
            approves, is_pd = self._approves(pd), name in models
            loss = (
                float(lent @ (pd * loss_given_default[self._rows]) / lent.sum())
                if is_pd and loss_given_default is not None and lent.any()
                else None
            )
            yield Grade(
                model=name,
                auc=self._auc(pd, self.risk),
                mean_pd=float(weight @ pd) if is_pd else None,
                calibration_error=expected_calibration_error(pd, self.risk, weight) if is_pd else None,
                expected_loss=loss,
                swapped=float(weight @ np.abs(approves - best)),
                regret=max(float(1_000 * weight @ ((approves - best) * self.risk) / APPROVAL_RATE), 0),
            )

    def _approves(self, risk: Floats) -> Floats:
        """Those who tie share the places that are left."""
        _, level = np.unique(risk, return_inverse=True)
        mass = np.bincount(level, self._weight / self._weight.sum())
        return np.asarray(np.clip((APPROVAL_RATE - mass.cumsum()) / mass + 1, 0, 1)[level])

    def grid(self, names: tuple[str, ...], reference: int) -> Grid:
        risks = self._trained_under(names, reference)
        auc = tuple(tuple(self._auc(model, truth) for truth in risks.values()) for model in risks.values())
        return Grid("Your book, as fitted", tuple(risks), tuple(risks), auc, tuple(row[i] for i, row in enumerate(auc)))
