"""The `lender-ops` command: a thin shell over `Lender`."""
