"""Replacing formulas that overflow or cancel by equal ones that do not."""
