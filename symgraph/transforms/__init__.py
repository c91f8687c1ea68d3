"""Passes from program to program: rewriting, planning and differentiation."""
