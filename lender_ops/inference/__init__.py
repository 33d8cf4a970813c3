"""Estimators of what a lender cannot see. They get only what a lender has, and cannot import an answer key."""
