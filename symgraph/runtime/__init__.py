"""Running graphs: the plan, the NumPy interpreter and the compiler."""
