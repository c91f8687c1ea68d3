"""The nearest ways to `scipy.interpolate`, which has no entries."""

from scipy import interpolate

from symgraph.dispatch.table import NEAREST

_LINEAR = "np.interp interpolates linearly."
_SPLINE = f"{_LINEAR} On fixed points, a spline is a matrix: that of the spline of np.eye(n)."
NEAREST.update({interpolate.interp1d: _LINEAR})
NEAREST.update(dict.fromkeys([interpolate.CubicSpline, interpolate.make_interp_spline], _SPLINE))
