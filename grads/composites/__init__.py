"""Gradient rules for composites, where differentiating the decomposition would be worse."""
