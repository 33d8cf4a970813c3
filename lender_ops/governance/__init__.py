"""The quarterly pack, its figures, and how long personal data is kept."""
