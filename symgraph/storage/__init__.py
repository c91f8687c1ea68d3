"""Saving and loading: a model as a document and arrays (`model`), and those as a file (`file`)."""
