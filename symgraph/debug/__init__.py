"""Tools that look for faults in a user's graph."""
