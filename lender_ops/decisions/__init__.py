"""Policy, plans, the lottery and its budget. This is the hot path, so nothing here uses pandas."""
