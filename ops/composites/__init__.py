"""Ops that are defined by a decomposition into other ops, and stay one node until planning."""
