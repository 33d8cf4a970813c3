"""The HTTP API, the console and the scheduler: thin shells over the same workflows as `Lender`."""
