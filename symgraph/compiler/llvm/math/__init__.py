"""Elementary functions as inline IR, for float32 and float64 at any lane count.

Each is within 4 ulp with or without fused multiply-add, and has C's special values. Polynomial
coefficients are listed from the constant term up, by bit width. They are Remez fits, weighted to
minimise the relative error of the function that uses them; the comments give that error.
The gamma, beta, normal and Bessel functions are less accurate, and describe their own methods.
"""
