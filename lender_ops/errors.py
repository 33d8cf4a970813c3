"""The errors that mean "not done, and nothing was written"."""

from collections.abc import Sequence


class Refused(Exception):
    """Bad input or a request that cannot be honoured. The message names the cause and the remedy."""


class Conflict(Refused):
    """The request contradicts what the ledger already holds."""


class Blocked(Conflict):
    """A gate stands in the way. The message quotes `findings`, which speak of protected groups."""

    def __init__(self, message: str, findings: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.findings = findings


class NoRows(Refused):
    """A source has a header and nothing under it."""


class RefusedRows(Refused):
    """The message may quote people's values. `source` names the file, and is safe to keep."""

    def __init__(self, message: str, source: str = "") -> None:
        super().__init__(message)
        self.source = source


class Unauthorised(Refused):
    """There is no valid token."""


class Forbidden(Refused):
    """The token is valid, and its role may not do this."""


class Busy(Exception):
    """The ledger could not be reached in time. It is safe to send the same request again."""


class Unreachable(Busy):
    """The database is down, so there is no use in waiting for it."""
