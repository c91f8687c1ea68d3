"""Edits that prepare a frozen model, such as an imported one, for training."""
