"""What a loan earns and loses over its life, from the settings' `[economics]`."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.results import Unknown
from lender_ops.settings import Score
from lender_ops.stats import Floats

NO_SHARE = Unknown("too few loans have run their whole life, and [economics] has no share_of_bads_by_horizon")


@dataclass(frozen=True)
class LifeEconomics:
    """One figure for each score that was asked about."""

    margin: Floats | Unknown
    loss_given_default: Floats
    share_of_bads_by_horizon: Floats
    share_was_measured: bool

    def bad_over_life(self, by_horizon: Floats) -> Floats:
        return np.minimum(by_horizon / self.share_of_bads_by_horizon, 0.999)


def economics_at(
    book: Book, score: Score | None, safety: Floats, share_if_unknown: float | None = None
) -> LifeEconomics | Unknown:
    def figure(name: str) -> Floats | Unknown:
        return _by_band(name, getattr(book.settings.economics, name, None), score, safety)

    loss, share = figure("loss_given_default"), figure("share_of_bads_by_horizon")
    if isinstance(loss, Unknown):
        return loss
    if not isinstance(share, Unknown) and share.all():
        return LifeEconomics(figure("margin"), loss, share, share_was_measured=False)
    if measured := book.share_of_bads_by_horizon or share_if_unknown:
        return LifeEconomics(figure("margin"), loss, np.full(len(safety), measured), share_was_measured=True)
    return NO_SHARE


def break_even(margin: Floats | float, loss_given_default: Floats | float, share_by_horizon: Floats | float) -> Floats:
    """The bad rate at the horizon at which loans earn nothing over their life."""
    gain = np.maximum(margin, 0)
    return np.asarray(share_by_horizon * gain / np.maximum(gain + loss_given_default, 1e-9))


def _by_band(
    name: str, given: float | dict[str, float] | None, score: Score | None, safety: Floats
) -> Floats | Unknown:
    """In a table by band, each key is the worst score or grade that its figure applies to."""
    if given is None:
        return Unknown(f"[economics] in the settings has no {name}")
    if not isinstance(given, dict):
        return np.full(len(safety), given)
    if score is None or np.isnan(safety).any():
        return Unknown(f"[economics] gives {name} by band, and some of these have no score")
    try:
        table = sorted((score.safety(key if score.grades else float(key)), value) for key, value in given.items())
    except ValueError:
        return Unknown(f"each key of [economics] {name} must be the worst score or grade of its band")
    places = np.searchsorted([edge for edge, _ in table], safety, side="right") - 1
    if (places < 0).any():
        return Unknown(f"[economics] {name} has no figure for {score.written(safety.min())}")
    return np.array([value for _, value in table])[places]
