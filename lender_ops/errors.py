"""The one error that means "your input, not our fault"."""


class Refused(Exception):
    """Bad input or a request that cannot be honoured. The message names the cause and the remedy."""
