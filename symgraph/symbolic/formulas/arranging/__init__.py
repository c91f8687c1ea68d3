"""From index notation back to a tree of array operations."""
