"""What the `shadow` commands return."""

from dataclasses import dataclass

from lender_ops.inference.placement import Placement
from lender_ops.results import Unknown
from lender_ops.shadow.atlas import Atlas, Position
from lender_ops.shadow.frontier import Curve, Wall
from lender_ops.shadow.generations import Generation
from lender_ops.shadow.label import Label
from lender_ops.shadow.what_if import Error, Question


@dataclass(frozen=True)
class Sample:
    world: Label
    rows: int
    columns: tuple[str, ...]
    file: str


@dataclass(frozen=True)
class Frontier:
    world: Label
    applicants: int
    seeds: int
    seed: int
    currency: str
    curves: tuple[Curve, ...]
    map: Atlas
    wall: Wall
    generations: tuple[Generation, ...]
    placement: Placement | Unknown
    position: Position | None
    report: str = ""


@dataclass(frozen=True)
class WhatIf:
    world: Label
    applicants: int
    seeds: int
    seed: int
    overall: tuple[Error, ...]
    propagating: tuple[Error, ...]
    questions: tuple[Question, ...]
    report: str = ""
