"""Differentiation that yields ordinary nodes of the graph."""
