"""The HTTP API: a thin shell over the same desk that `Lender` uses."""
