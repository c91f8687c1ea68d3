"""`sd.math`."""

from symgraph.namespaces.math.distances import DistanceOps
from symgraph.namespaces.math.elementwise import ElementwiseOps
from symgraph.namespaces.math.interpolation import InterpolationOps
from symgraph.namespaces.math.positions import PositionOps
from symgraph.namespaces.math.special import SpecialOps
from symgraph.namespaces.math.spectra import SpectrumOps
from symgraph.namespaces.math.statistics import StatisticsOps


class Math(
    ElementwiseOps,
    SpecialOps,
    StatisticsOps,
    DistanceOps,
    PositionOps,
    InterpolationOps,
    SpectrumOps,
):
    """Elementwise mathematics, which broadcasts and promotes as NumPy does, and statistics."""
