"""The servicing that made each label, and whether a score survives a change in it."""
