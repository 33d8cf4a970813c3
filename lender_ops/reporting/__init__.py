"""Stored results in, charts and HTML out. Nothing is computed here."""
