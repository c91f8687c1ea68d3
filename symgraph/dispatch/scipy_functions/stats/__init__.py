"""`scipy.stats`: the distributions that likelihoods are made of, and a few statistics."""

from symgraph.dispatch.scipy_functions.stats import descriptive, methods

__all__ = ["descriptive", "methods"]
