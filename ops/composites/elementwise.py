"""The base class of elementwise composites."""

from __future__ import annotations

from symgraph.core.composite import Composite


class ElementwiseComposite(Composite):
    """A composite each of whose results depends only on the inputs at the same position."""
