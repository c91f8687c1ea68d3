"""Passes from a program to a program that only the compiler runs."""
