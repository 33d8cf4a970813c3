"""Credit decisions, randomized approvals under a hard cap, and nightly monitors on a sealed ledger."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lender_ops.errors import Busy, Conflict, Refused

if TYPE_CHECKING:
    from lender_ops.client import Client
    from lender_ops.fairness.table import disparity
    from lender_ops.monitors.table import drift
    from lender_ops.results import Unknown
    from lender_ops.workflows.lender import Lender

__all__ = ["Busy", "Client", "Conflict", "Lender", "Refused", "Unknown", "disparity", "drift"]

# Loaded on first use, so that the command line starts without pandas.
_HOMES = {
    "Client": "client",
    "Lender": "workflows.lender",
    "Unknown": "results",
    "disparity": "fairness.table",
    "drift": "monitors.table",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lender_ops' has no attribute {name!r}")
    return getattr(import_module(f"lender_ops.{_HOMES[name]}"), name)
