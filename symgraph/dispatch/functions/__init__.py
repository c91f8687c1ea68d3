"""The functions of `numpy` and `numpy.linalg`. Every module here is imported at the first call."""
