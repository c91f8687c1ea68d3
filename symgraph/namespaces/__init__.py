"""`sd.math`, `sd.nn` and the others: signatures, defaults and docstrings over the ops."""
