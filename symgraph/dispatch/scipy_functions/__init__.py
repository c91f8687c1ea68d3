"""SciPy's functions that only `sd.call` reaches. Each module has the name of a part of SciPy."""
