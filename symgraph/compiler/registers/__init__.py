"""Small loops, branches and matrices as one function each, whose values are scalars."""
