"""A plan's money. Each offer is reserved, and then booked, released or expired. Amounts are minor units."""

import heapq
import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

State = Literal["reserved", "booked", "released", "expired"]


class Entry(NamedTuple):
    """`amount` is the offer's new figure for this step, and not the change in it."""

    step: Literal["reserved", "reduced", "booked", "released", "restored", "expired", "lost"]
    application_id: str
    amount: int
    at: int
    draw: float | None = None
    loss_rate: float | None = None
    held_until: int | None = None
    band: int | None = None


@dataclass(slots=True)
class Offer:
    application_id: str
    amount: int
    loss_rate: float
    held_until: int
    band: int | None
    """In an expansion, the band whose cap it counts against."""
    state: State = "reserved"
    booked: int = 0
    lost: int = 0
    seasoned: bool = False
    """Its time is up, so it shows take-up without favouring those who book quickly."""

    @property
    def counted(self) -> int:
        return self.amount if self.state == "reserved" else self.booked


@dataclass
class Budget:
    """The totals follow from the entries alone, so every process that reads them agrees."""

    reserved: int = 0
    booked: int = 0
    expected_loss: int = 0
    lost: int = 0
    seasoned_offered: int = 0
    seasoned_booked: int = 0
    committed_in: Counter[int | None] = field(default_factory=Counter)
    offers: dict[str, Offer] = field(default_factory=dict)
    by_draw: dict[float, list[Offer]] = field(default_factory=dict)
    unwritten: list[Entry] = field(default_factory=list)
    _running: list[tuple[int, str]] = field(default_factory=list)

    @property
    def committed(self) -> int:
        return self.reserved + self.booked

    def enter(self, entry: Entry) -> None:
        self.apply(entry)
        self.unwritten.append(entry)

    def apply(self, entry: Entry) -> None:
        if entry.step == "reserved":
            assert entry.draw is not None and entry.held_until is not None
            offer = Offer(entry.application_id, entry.amount, entry.loss_rate or 0.0, entry.held_until, entry.band)
            self.offers[offer.application_id] = offer
            self.by_draw.setdefault(entry.draw, []).append(offer)
            heapq.heappush(self._running, (offer.held_until, offer.application_id))
        else:
            offer = self.offers[entry.application_id]
            self._count(offer, -1)
            match entry.step:
                case "reduced":
                    offer.amount = entry.amount
                case "restored":
                    offer.state = "reserved"
                case "lost":
                    offer.lost = entry.amount
                case "booked":
                    offer.state, offer.booked = "booked", entry.amount
                case "released" | "expired":
                    offer.state = entry.step
        self._count(offer, 1)

    def expire(self, now: int) -> None:
        while self._running and self._running[0][0] <= now:
            offer = self.offers[heapq.heappop(self._running)[1]]
            if offer.state == "reserved":
                self.enter(Entry("expired", offer.application_id, offer.amount, offer.held_until))
            self._count(offer, -1)
            offer.seasoned = True
            self._count(offer, 1)

    def has_lent_to(self, draw: float) -> bool:
        """Whether the person with this number holds a test loan, or an offer of one."""
        return any(offer.counted for offer in self.by_draw.get(draw, ()))

    def _count(self, offer: Offer, sign: int) -> None:
        self.reserved += sign * offer.amount * (offer.state == "reserved")
        self.booked += sign * offer.booked
        self.committed_in[offer.band] += sign * offer.counted
        self.expected_loss += sign * math.ceil(offer.counted * offer.loss_rate)
        self.lost += sign * offer.lost
        if offer.seasoned:
            self.seasoned_offered += sign * offer.amount
            self.seasoned_booked += sign * offer.booked
