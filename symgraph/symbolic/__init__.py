"""Variables as mathematics: formulas to read, and SymPy expressions."""
