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
""".strip().splitlines()

REFUSALS = [
    ("np.sum(m, out=np.zeros(()))", "out"),
    ("np.max(m, where=M > 0)", "initial"),
    ("np.pad(m, 1, 'median')", "'reflect'"),
    ("np.reshape(m, -1, order='A')", "order"),
    ("np.tensordot(m, np.ones(1), 1)", "second operand"),
    ("np.insert(v, [0, 1], 2)", "concatenate"),
]
