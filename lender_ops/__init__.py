"""Credit decisions, randomized approvals under a hard cap, and nightly monitors on a sealed ledger."""

from lender_ops.errors import Busy, Conflict, Refused
lazy from lender_ops.client import Client
lazy from lender_ops.fairness.table import disparity
lazy from lender_ops.monitors.table import drift
lazy from lender_ops.results import Unknown
lazy from lender_ops.workflows.lender import Lender

__all__ = ["Busy", "Client", "Conflict", "Lender", "Refused", "Unknown", "disparity", "drift"]
