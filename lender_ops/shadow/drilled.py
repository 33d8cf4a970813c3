"""How a drill runs, and its findings."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import median_low

from lender_ops.results import Check, Estimate, Status
from lender_ops.shadow.faults import Drill, Gate
from lender_ops.shadow.label import Label
from lender_ops.stats.shares import Share

Looks = list[tuple[int, Sequence[Check]]]
"""One run's checks, at so many days after the fault began."""
Looking = Generator[tuple[int, Sequence[Check]]]
_RELIABLY, _TOO_NOISY = 0.8, 0.1


@dataclass(frozen=True)
class Finding:
    drill: str
    fault: str
    gate: str
    status: Status
    runs: int
    detection: Estimate | None
    median_delay_days: int | None
    watched_days: int
    false_alarms: int
    healthy_looks: int
    note: str = ""


@dataclass(frozen=True)
class Drilled:
    world: Label
    applications_a_day: float
    seeds: int
    seed: int
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]
    report: str = ""


class Drillable(ABC):
    warnings: Sequence[str] = ()

    def __call__(self, drills: Mapping[str, Drill], seed: int) -> dict[str, Looks]:
        """The run with no fault is under "". The others end once all their gates have fired."""
        found: dict[str, Looks] = {"": list(self.looks("", 0, seed))}
        for name, drill in drills.items():
            found[name], waiting = [], list(drill.gates)
            with closing(self.looks(name, drill.size, seed)) as looks:
                for day, checks in looks:
                    found[name].append((day, checks))
                    if not (waiting := [gate for gate in waiting if not fires(gate, checks)]):
                        break
        return found

    @abstractmethod
    def looks(self, fault: str, size: float, seed: int) -> Looking: ...


def fires(gate: Gate, checks: Sequence[Check]) -> bool:
    return any(gate.owns(check) and check.status in ("watch", "fail") for check in checks)


def finding(
    name: str, drill: Drill, gate: Gate, planted: Sequence[Looks], healthy: Sequence[Looks], lack: str
) -> Finding:
    """`pass` needs a gate that sees the fault in four runs of five, and is seldom wrong without it."""
    title, runs = f"{gate.monitor}: {gate.subject}".removesuffix(": "), [run for run in planted if run]
    seen = [check for run in runs for _, checks in run for check in checks if gate.owns(check)]
    if not any(check.status != "insufficient" for check in seen):
        return Finding(
            name, drill.fault, title, "insufficient", 0, None, None, 0, 0, 0, seen[-1].message if seen else lack
        )
    delays = [min(days) for run in runs if (days := [day for day, checks in run if fires(gate, checks)])]
    quiet = [fires(gate, checks) for run in healthy for _, checks in run]
    found, is_noisy = (
        Share(len(delays), len(runs)),
        bool(quiet) and Share(sum(quiet), len(quiet)).estimate().low > _TOO_NOISY,
    )
    return Finding(
        drill=name,
        fault=drill.fault,
        gate=title,
        status="pass" if found.rate >= _RELIABLY and not is_noisy else "watch",
        runs=len(runs),
        detection=found.estimate(),
        median_delay_days=median_low(delays) if delays else None,
        watched_days=max(day for run in (*runs, *healthy) for day, _ in run),
        false_alarms=sum(quiet),
        healthy_looks=len(quiet),
    )
