"""Stage 1: a plan's instructions become statements."""
