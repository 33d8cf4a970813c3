"""What a loan earns and loses over its life, from the settings' `[economics]`."""

from dataclasses import dataclass

import numpy as np

from lender_ops.book.book import Book
from lender_ops.results import Unknown
from lender_ops.settings import Score
from lender_ops.stats import Floats

_CLOSED_SHARE, _FEWEST_BADS = 0.95, 50


@dataclass(frozen=True)
class LifeEconomics:
    """One figure for each step of a band."""

    margin: Floats | Unknown
    loss_given_default: Floats
    share_of_bads_by_horizon: Floats
    share_was_measured: bool

    def bad_over_life(self, by_horizon: Floats) -> Floats:
        return np.minimum(by_horizon / self.share_of_bads_by_horizon, 0.999)


def economics_at(book: Book, score: Score, floors: Floats) -> LifeEconomics | Unknown:
    def figure(name: str) -> Floats | Unknown:
        return _by_step(name, getattr(book.settings.economics, name, None), score, floors)

    loss, share = figure("loss_given_default"), figure("share_of_bads_by_horizon")
    if isinstance(loss, Unknown):
        return loss
    if not isinstance(share, Unknown) and share.all():
        return LifeEconomics(figure("margin"), loss, share, share_was_measured=False)
    if measured := _measured_share(book):
        return LifeEconomics(figure("margin"), loss, np.full(len(floors), measured), share_was_measured=True)
    return Unknown("too few loans have run their whole life, and [economics] has no share_of_bads_by_horizon")


def _by_step(name: str, given: float | dict[str, float] | None, score: Score, floors: Floats) -> Floats | Unknown:
    """In a table by band, each key is the worst score or grade that its figure applies to."""
    if given is None:
        return Unknown(f"[economics] in the settings has no {name}")
    if not isinstance(given, dict):
        return np.full(len(floors), given)
    try:
        table = sorted((score.safety(key if score.grades else float(key)), value) for key, value in given.items())
    except ValueError:
        return Unknown(f"each key of [economics] {name} must be the worst score or grade of its band")
    places = np.searchsorted([edge for edge, _ in table], floors, side="right") - 1
    if (places < 0).any():
        return Unknown(f"[economics] {name} has no figure for {score.written(floors.min())}")
    return np.array([table[place][1] for place in places])


def _measured_share(book: Book) -> float | None:
    """Only vintages that have all but closed count, since a younger one has not had its late defaults."""
    lives = book.lives
    if isinstance(lives, Unknown):
        return None
    bad, dated = ~np.isnan(lives.bad_from), ~np.isnan(lives.vintage) & ~lives.labelled
    _, vintage = np.unique(lives.vintage[dated], return_inverse=True)
    closed = np.bincount(vintage, weights=(bad | ~np.isnan(lives.paid_at))[dated]) / np.bincount(vintage)
    seasoned = (closed >= _CLOSED_SHARE)[vintage] & bad[dated]
    if seasoned.sum() < _FEWEST_BADS:
        return None
    return float(np.mean(lives.bad_by[dated][seasoned] <= lives.horizon.length)) or None
