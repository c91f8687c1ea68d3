"""NumPy calls on variables: tables of short entries over existing ops."""
