"""Calls that must mean the same on variables as on arrays.

A small letter is a variable, and its capital is the array. A remark says that a call needs `known`
sizes, or that it is `flat`, so has no gradient to check.
"""

CASES = """
np.sum(t, (0, -1), keepdims=True, initial=2, where=M > 0), np.sum(m)
np.sum(i), np.sum(i, dtype=np.int8), np.mean(i), np.var(i), np.cumsum(i), np.round(i * 7, -1)
np.prod(m, 1, where=m > 0, initial=3), np.ptp(m, 0)
np.max(m, 1), np.amin(t, (0, 2), initial=-1.0), np.max(m, 0, where=m < 0, initial=-9)
np.argmax(m), np.argmin(m, 1, keepdims=True), np.count_nonzero(m > 0, 1)
np.any(m > 0, 0), np.all(m > 0, 1, where=M > -1)
np.mean(m, 0), np.mean(m, where=m > 0)
np.var(m, 1), np.std(m, ddof=1), np.var(m, 1, ddof=2), np.std(m, correction=1.5, where=M < 1)
np.var(m, 1, mean=np.mean(m, 1, keepdims=True))
np.cumsum(m), np.cumprod(m, -1)
np.reshape(m, (-1, 3)), np.reshape(t, (6, -1), order="F"), np.ravel(m, "F")
np.transpose(t, (1, -1, 0)), np.swapaxes(t, 0, -1), np.moveaxis(t, (0, 1), (2, 0))
np.squeeze(np.expand_dims(m, (0, -1))), la.matrix_transpose(t)  # known
*np.atleast_1d(s, v), np.atleast_2d(v), *np.atleast_3d(s, v, m)
np.broadcast_to(s, (2, 3)), *np.broadcast_arrays(u[:, None], v, 2.0)
np.flip(t), np.flipud(m), np.fliplr(m), np.rot90(m), np.rot90(t, -1, (2, 1))
np.roll(m, 5), np.roll(m, (1, -1), (0, 1)), np.roll(v, 0), np.roll(m, 2, (1, 1))
np.tile(v, (2, 2)), np.repeat(m, 2), np.repeat(m, 2, 1), np.repeat(u, np.array([2, 0, 1]))
np.lib.stride_tricks.sliding_window_view(m, (2, 3))
np.concatenate([m, M, m], -1), np.concatenate((m, v), None), np.concatenate([[s, -s], u])
np.stack([v, w], 1), np.stack(m, 1), np.hstack([s, v]), np.hstack([m, m]), np.vstack([m, v])
np.dstack([v, w]), np.column_stack([u, m]), np.block([[m, m], [q, q]]), np.block([s, v])
np.append(m, s), np.insert(v, 0, 0), np.insert(m, -1, u, 1), np.insert(v, 2, u)
np.delete(m, [0, -1], 1)  # known
*np.split(m, 2, 1), *np.split(v, [1, 9]), *np.array_split(v, 3), *np.hsplit(v, 2), *np.vsplit(m, 3)
np.pad(m, 1), np.pad(m, ((0, 1), (2, 0)), constant_values=(s, 2)), np.pad(v, (5, 2), "wrap")
np.pad(m, 2, mode="reflect"), np.pad(v, (1, 0), "edge"), np.pad(v, 1, constant_values=1.5)
np.where(m > 0, m, 0), np.where(i, v, w), np.select([v > 0, v < -1], [w, v * v], 3)
*np.where(m > 0), np.argwhere(m > 0), np.flatnonzero(i), np.isin(i, [2, 3], invert=True)
np.take(m, I), np.take(m, i, 1), np.take(v, [-5, 7], mode="wrap"), np.take(v, [-1, 7], mode="clip")
np.take_along_axis(m, np.argsort(m, 1), 1), np.sort(m, None), np.compress([True, False], m, 0)
np.searchsorted(np.sort(v), m), np.searchsorted([0, 2, 2], i), np.searchsorted([0, 2], i, "right")
np.clip(m, -0.5, s), np.clip(m, None, 0), np.clip(m, 0, None), np.clip(V.astype(v.dtype), v - 1, w)
np.round(m, 1), np.around(m), np.imag(v), np.ones_like(m), np.zeros_like(v, int, shape=2)  # flat
np.nan_to_num(g, nan=2), np.real(v), np.copy(v), np.full_like(m, s), np.sinc(v), np.sinc(v * 0.01)
np.isclose(g, 1), np.isclose(g, g, equal_nan=True), np.allclose(v, w), np.isposinf(v * np.inf)
np.linspace(s, 2 * s, 5), *np.linspace(v, w, 3, False, True, axis=1)
*np.meshgrid(u, v), *np.meshgrid(u, v, w, sparse=True)
np.dot(m, v), np.dot(s, v), np.dot(u, t), np.dot(M, q), np.vdot(m, m), np.inner(t, m)
np.tensordot(t, m), np.tensordot(t, m, (1, 0)), np.tensordot(u, v, 0), la.vecdot(m, v)
np.einsum("ij,kj->ik", m, Q, optimize=True), la.multi_dot([u, m, q, v]), la.matmul(m, q)
np.cross(u, [-s, s, s * s]), np.cross(m, m * m, axis=0)
np.diag(v), np.diag(u, -2), np.diag(m, 1), np.diagonal(t, -1, 2, 1), np.diagflat(m, 1)
np.trace(q), np.trace(t, 1), la.trace(t), la.diagonal(t), np.triu(m, 1), np.tril(t), np.tril(v)
np.average(m), np.average(m, 1, w), np.average(t, (2, 1), m.T**2), np.average(i, weights=i)
np.average(m, 0, m * m, returned=True, keepdims=True)
np.cov(m), np.cov(v, w, bias=True), np.cov(v), np.cov(q, m, rowvar=True, fweights=I, aweights=w)
np.corrcoef(v, w), np.corrcoef(m, rowvar=False), np.cov(m, aweights=w, ddof=0)
np.bincount(i), np.bincount(i, w, 6)
np.median(m), np.median(t, (0, 2), keepdims=True), np.median(g, 1), np.median(i)  # flat
np.median(m, 0), np.quantile(m, 0.3, 1), np.percentile(t, [0.0, 35, 100], -1), np.quantile(v, s)
np.quantile(m, 0.4, method="lower"), np.quantile(m, 0.4, 1, method="midpoint")
np.quantile(m, 0.4, method="higher"), np.quantile(m, 0.4, method="nearest")
np.nanmedian(g, 1), np.nanquantile(g, 0.3), np.nanpercentile(g, 80, 0)
np.nansum(g, 0), np.nanprod(g), np.nancumsum(g), np.nancumprod(g, 1), np.nanmax(g, 1), np.nanmin(g)
np.nanmean(g, 1), np.nanvar(g, 0), np.nanstd(g, ddof=1)
np.diff(m), np.diff(m, 2, 0), np.diff(m, prepend=s, append=m), np.ediff1d(m, s)
np.diff(m > 0), np.convolve(i, i[:2])
*np.gradient(m, s), np.gradient(v, np.cumsum(w)), np.gradient(v[:2])
np.gradient(m, np.cumsum(w), axis=1, edge_order=2), np.gradient(v, 0.5, edge_order=2)
np.trapezoid(m), np.trapezoid(m, u, axis=0), np.trapezoid(v, dx=s), np.unwrap(m * 9)
*(np.convolve(a, b, mode) for a, b in [(v, u), (u[:2], v)] for mode in ["full", "same", "valid"]),
*(np.correlate(a, b, "same") for a, b in [(v, u), (u[:2], v), (v, w), (v, u[:2]), (u, v)]),
np.correlate(v, u), np.correlate(u, v, "full")
np.polyval(u, m), np.polyval([s, s], v), np.polyder(v, 2), np.vander(v, 3), np.vander(u, None, True)
np.polyfit(V, w, 2), np.polyfit(V, m.T, 1, w=w)
la.norm(t), la.norm(m, axis=1, keepdims=True), la.vector_norm(t, ord=3), la.matrix_norm(t)
*(la.norm(a, order) for a in [v] for order in [0, 1, -1, 2.5, np.inf, -np.inf]),
*(la.norm(a, order, (2, 0), True) for a in [t] for order in ["nuc", 1, -1, 2, -2, np.inf]),
la.cond(q), la.cond(q, 1), la.det(q), la.inv(q), la.solve(q, v), la.solve(Q, m.T)
la.cholesky(q + np.diag(w) * 9), la.cholesky(q + np.diag(w) * 9, upper=True)
la.qr(m.T)
la.svd(q)
*la.svd(m, False), la.svd(m, compute_uv=False), la.svdvals(t), la.qr(m, "r")
la.lstsq(m.T, v)[:2]
*la.lstsq(m.T, q, rcond=None), *la.lstsq(m, u), la.matrix_rank(t), la.matrix_rank(q, 1.0)
la.matrix_power(q, 5), la.matrix_power(q, -2), la.matrix_power(q, 0)
np.abs(np.fft.rfft(m)), np.fft.fft(m, 5, 0, "forward").imag, np.fft.ifft(np.fft.fft(m) * 1j).imag
np.fft.irfft(m[0, 0] * np.fft.rfft(m, norm="ortho").conj() / (np.fft.rfft(m) + (9 + 1j)))
np.fft.irfft2(2 - np.fft.rfft2(m, (4, 6))), np.real(np.fft.fftshift(-np.fft.ifftn(m) - m)[1:])
np.angle(np.mean(np.fft.fft2(m) + 1j, axis=0)), (m / (np.fft.fft(m) + 9)).imag
np.where(m > 0, 0.1, 1e60) * m / 1e60
np.polyadd(v, u), np.polysub(u, v), np.polyadd(v, 2 * s), np.polyint(v, 2)
np.choose(i, [v, w, s, m]), np.choose(i - 1, m, mode="wrap")
np.choose(i, [v, 2], mode="clip")
np.extract(m > 0, m), m[np.ix_([0, 2], i)], m[np.ix_(u > 0, v > 0)], *np.dsplit(t, [1])
np.unravel_index(i * 3, (2, 2, 3))
np.resize(m, (2, 7)), np.resize(v, 3), np.apply_along_axis(np.sum, 0, m)
np.apply_along_axis(lambda row, k: np.outer(row, row[:k]), 1, t, 2)
np.logspace(s, v, 3), np.logspace(v, s, 3, False, 2, axis=1), np.geomspace(-w, -s, 5, axis=-1)
np.array_equal(v, v + 0), np.array_equal(v, w), np.array_equal(v, m), np.fix(m * 3)
np.array_equal(g, g), np.array_equal(g, g, True), np.angle(v), np.angle(i, deg=True)  # flat
np.fft.fftshift(m), np.fft.ifftshift(m, 0), np.fft.irfft(m), np.fft.irfft(m, 5, 0, "ortho")
la.slogdet(q)
la.eigh(q)
la.pinv(m, 0.5), la.pinv(np.eye(3) * s, 0.1), la.pinv(np.outer(u, v), 1e-4)
la.eigvalsh(q, "U"), la.pinv(m), np.outer(m, v), np.kron(m, u), la.outer(u, v)
np.interp(m, np.sort(v), w, right=s), np.interp(v, [-1, 0, 2], u)
np.digitize(m, np.sort(v)), np.digitize(i, [3, 2, 0], True), np.digitize(i, [3, 2, 0])
np.partition(v, 1)[1], v[np.argpartition(v, 2)[2]], v / np.size(m, 1)
q[np.triu_indices_from(q, 1)], q[np.diag_indices_from(q)]  # known
np.astype(i, np.result_type(v, 1.0)), np.where(np.iscomplexobj(v), v, w)  # flat
""".strip().splitlines()

REFUSALS = [
    ("la.cholesky(m)", "a square matrix"),
    ("np.sum(m, out=np.zeros(()))", "out"),
    ("np.max(m, where=M > 0)", "initial"),
    ("np.pad(m, 1, 'median')", "'reflect'"),
    ("np.reshape(m, -1, order='A')", "order"),
    ("np.tensordot(m, np.ones(1), 1)", "second operand"),
    ("np.insert(v, [0, 1], 2)", "concatenate"),
    ("np.fft.hfft(v)", "docs/numpy.md"),
    ("la.eig(q)", "eigh"),
    ("la.svd(m)", "full_matrices=False"),
    ("np.quantile(v, 1.5)", "from 0 to 1"),
    ("np.quantile(v, 0.5, method='hazen')", "'linear'"),
    ("np.nanmean(v, 0, None, np.zeros(()))", "out"),
    ("np.pad(v, 1, 'maximum', stat_length=2)", "stat_length"),
    ("np.nanmax(v, initial=2)", "initial"),
]
