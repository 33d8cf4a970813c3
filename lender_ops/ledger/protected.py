"""The handle on protected attributes. import-linter lists who may import it."""

from lender_ops.ledger import tables
from lender_ops.ledger.kinds import APPLICATION, BOOKING, DECISION, PERFORMANCE, SERVICING, Kind

ATTRIBUTES = Kind(tables.attributes, side=tables.protected, packed_prefix="protected")
ALL_KINDS = (APPLICATION, DECISION, BOOKING, PERFORMANCE, SERVICING, ATTRIBUTES)
