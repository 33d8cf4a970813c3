"""The errors that mean "not done, and nothing was written"."""


class Refused(Exception):
    """Bad input or a request that cannot be honoured. The message names the cause and the remedy."""


class Conflict(Refused):
    """The request contradicts what the ledger already holds."""


class Unauthorised(Refused):
    """There is no valid token."""


class Forbidden(Refused):
    """The token is valid, and its role may not do this."""


class Busy(Exception):
    """The ledger could not be reached in time. It is safe to send the same request again."""
