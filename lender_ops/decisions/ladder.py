"""Where an expansion stands on its ladder. A step is one share of one band, and bands count from 0."""

from dataclasses import dataclass, field
from typing import Literal

from lender_ops.decisions.plan_files import ExpansionFile

Move = Literal["advanced", "completed", "rolled back", "paused", "asked to resume", "resumed"]


@dataclass(frozen=True)
class Event:
    move: Move
    at: int
    by: str | None
    note: str | None
    step: int
    """The step in force afterwards."""


@dataclass
class Ladder:
    file: ExpansionFile
    step: int = 0
    paused_from: int | None = None
    """The best band that is paused. Every worse one is paused with it."""
    pause_reason: str | None = None
    asked_to_resume_by: str | None = None
    resumed_at: dict[int, int] = field(default_factory=dict)
    """For each band. Two people have accepted its loans up to then, so only later ones can pause it again."""
    accepted_losses: set[int] = field(default_factory=set)
    """The bands that have been paused because their matured loans lose money. Any resuming has accepted that."""
    lost_at_resume: int = 0
    events: list[Event] = field(default_factory=list)

    @property
    def band(self) -> int:
        """The marginal band: the worst that is open."""
        return self.step // len(self.file.shares)

    @property
    def steps(self) -> int:
        return len(self.file.cutoffs) * len(self.file.shares)

    @property
    def is_at_the_top(self) -> bool:
        return self.step == self.steps - 1

    def share(self, band: int) -> float:
        if band > self.band:
            return 0.0
        return self.file.shares[self.step % len(self.file.shares) if band == self.band else -1]

    def is_paused(self, band: int) -> bool:
        return self.paused_from is not None and band >= self.paused_from

    def apply(self, move: Move, at: int, by: str | None, note: str | None, detail: dict[str, float]) -> None:
        match move:
            case "advanced":
                self.step += 1
            case "rolled back":
                self.step -= 1
            case "paused":
                self.paused_from, self.pause_reason, self.asked_to_resume_by = int(detail["band"]), note, None
                self.accepted_losses |= {self.paused_from} if detail.get("loses") else set()
            case "asked to resume":
                self.asked_to_resume_by = by
            case "resumed":
                if self.paused_from is not None and not detail.get("lost"):
                    self.resumed_at[self.paused_from] = at
                self.lost_at_resume = int(detail.get("lost", 0)) or self.lost_at_resume
                self.paused_from = self.pause_reason = self.asked_to_resume_by = None
        self.events.append(Event(move, at, by, note, self.step))
