"""Batching: a program for one row becomes a program for all rows at once."""
