"""Finds the folders that ship with the package."""

from pathlib import Path
from typing import Literal


def bundled(name: Literal["migrations", "reports", "simulation"]) -> Path:
    """A wheel carries these inside the package; a checkout keeps them beside it."""
    package = Path(__file__).parent
    inside = package / "_bundled" / name
    return inside if inside.is_dir() else package.parent / name
