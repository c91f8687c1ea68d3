"""Gradient rules of the primitives."""
