"""NumPy calls with a complex value, as formulas over its real and imaginary parts."""
