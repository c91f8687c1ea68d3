"""Ops that have a NumPy kernel. A plan consists of these and of control flow."""
