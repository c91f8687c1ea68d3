"""Layers that own variables, and training."""
