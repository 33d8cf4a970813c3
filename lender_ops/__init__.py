"""A ledger, nightly monitors and an evidence map for a lender's credit policy."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lender_ops.errors import Refused

if TYPE_CHECKING:
    from lender_ops.monitors.drift import drift
    from lender_ops.results import Unknown
    from lender_ops.workflows.lender import Lender

__all__ = ["Lender", "Refused", "Unknown", "drift"]

# Loaded on first use, so that the command line starts without pandas.
_HOMES = {"Lender": "workflows.lender", "Unknown": "results", "drift": "monitors.drift"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lender_ops' has no attribute {name!r}")
    return getattr(import_module(f"lender_ops.{_HOMES[name]}"), name)
