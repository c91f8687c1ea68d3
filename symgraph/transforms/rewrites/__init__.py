"""Rewrites: named functions that give a replacement for an op, or None."""
