"""Calls of SciPy that must mean the same on variables as on arrays, as in `function_cases`.

A remark says that a call needs `known` sizes, or that it is `flat`, so has no gradient to check.
"""

CASES = """
special.logsumexp(m), special.logsumexp(t, (0, -1), keepdims=True), special.logsumexp(s)
special.logsumexp(m, 1, w), special.logsumexp(v, b=2.0), special.logsumexp(v, 0, m * m, True)
*special.logsumexp(v, -1, m, return_sign=True), *special.logsumexp(m, return_sign=True)
special.softmax(m), special.softmax(m, 0), special.softmax(t, (1, 0)), special.log_softmax(m, -1)
special.log_softmax(t), special.log_softmax(t, (0, 2))
special.polygamma(0, w), special.polygamma(2, w), special.multigammaln(w + 1, 3)
special.factorial(3 * v), special.comb(w + 1, 2.5), special.comb(7, 9 * v), special.comb(9 * w, w)
special.factorial(i - 1), special.comb(i, 2), special.comb(30, i), special.softmax(i)
linalg.expm(1j * q + p / 9).imag, abs(linalg.solve(q + 1j * p, v)), linalg.norm(v + 1j * w)
linalg.solve(q, v), linalg.solve(q, m.T, transposed=True), linalg.solve(s, s)
linalg.solve(p, v, assume_a="pos"), linalg.solve(p, q, True, assume_a="pos")
linalg.solve(q, v, assume_a="sym"), linalg.solve(q, v, lower=True, assume_a="her")
linalg.solve_triangular(p, v), linalg.solve_triangular(p, m.T, "T", True)
linalg.solve_triangular(q, v, 1, unit_diagonal=True), linalg.solve_triangular(P, v, lower=True)
linalg.cholesky(p), linalg.cholesky(p, lower=True, check_finite=False), linalg.cholesky(s)
linalg.cho_solve(linalg.cho_factor(p), v), linalg.cho_solve(linalg.cho_factor(p, True), m.T)
linalg.cho_solve((p, True), v), linalg.cho_solve((P, False), v), np.triu(linalg.cho_factor(p)[0])
linalg.inv(q), linalg.det(q), linalg.pinv(m), linalg.pinv(q, rtol=0.3), linalg.expm(q)
linalg.norm(m), linalg.norm(v, 1), linalg.norm(m, axis=0, keepdims=True), linalg.norm(m, 2)
linalg.eigvalsh(q), linalg.eigh(q, lower=False)[1] ** 2, linalg.eigh(q, eigvals_only=True)
linalg.eigvalsh(q, p, lower=False), linalg.eigh(q, p, subset_by_index=[1, 2])[1] ** 2
linalg.svdvals(m), linalg.svd(q, compute_uv=False), *map(np.square, linalg.svd(m, False))
*linalg.qr(q), *linalg.qr(m.T, mode="economic"), *linalg.qr(m.T, mode="r")
*linalg.qr(m), *linalg.lstsq(m, u)[:2]  # known
*linalg.lstsq(m.T, v)[:2], *linalg.lstsq(m.T, q)[1::2]
linalg.lstsq(m.T, v)[2]  # flat
linalg.block_diag(m, v, s, Q), linalg.toeplitz(v), linalg.toeplitz(u, v), linalg.circulant(v)
distance.cdist(m, q), distance.cdist(q, q), distance.cdist(q, M, "cosine"), distance.pdist(q)
distance.cdist(m, h, "sqeuclidean"), distance.cdist(m, q, "cityblock")
distance.pdist(h, "chebyshev"), distance.pdist(m.T, "minkowski", p=3), distance.pdist(q, "cosine")
distance.squareform(distance.pdist(q)), distance.squareform(q, checks=False), distance.squareform(u)
distance.euclidean(v, w), distance.sqeuclidean(v, W), distance.cosine(v, w)
distance.cityblock(v, w), distance.chebyshev(v, w), distance.minkowski(v, w, 1.5)
signal.convolve(x, u), signal.convolve(u, x, "same"), signal.convolve(x, v, "same")
signal.correlate(x, v, "same"), signal.correlate(u, x, "valid"), signal.correlate(h, m, "same")
signal.convolve(v, x, "same", "direct"), signal.correlate(t, t[:, 1:, 2:], "valid", "direct")
signal.convolve(i, i), signal.correlate(i, [1, -1], "same"), signal.fftconvolve(i, i)
signal.fftconvolve(x, v, "same"), signal.fftconvolve(m, h, "valid"), signal.oaconvolve(x, u)
signal.fftconvolve(m, v[None], axes=1), signal.fftconvolve(v[None], m, "same", -1)
signal.convolve2d(h, q, "same", "wrap"), signal.convolve2d(m, h, "valid", fillvalue=2)
signal.correlate2d(h, m, "same", "symm"), signal.correlate2d(m, Q, "same", fillvalue=2)
signal.correlate2d(m, h, "valid", "wrap"), signal.convolve2d(m, q[:2], boundary="symm")
signal.lfilter(v, [2], x), signal.lfilter([s], [s, -s * s], x), signal.lfilter(v, u + 2, h, 0)
*signal.lfilter(U, [2, s], x, zi=u[:2]), *signal.lfilter([s], u + 2, h, 0, q[:2])
*signal.lfilter(w, [s], m[:, :2], zi=u[None]),
ndimage.convolve(h, m), ndimage.correlate(h, Q, mode="wrap"), ndimage.convolve(u, x, mode="mirror")
ndimage.convolve1d(t, v, 1, mode="nearest"), ndimage.correlate1d(m, V, mode="constant", cval=2)
ndimage.gaussian_filter(h, 1.2), ndimage.gaussian_filter(t, (0, 1), axes=(2, 1), mode="wrap")
ndimage.gaussian_filter(m, s, radius=2), ndimage.gaussian_filter1d(x, 2, truncate=1.3)
ndimage.laplace(h), ndimage.laplace(t, mode=["wrap", "nearest", "constant"])
integrate.trapezoid(m, w), integrate.cumulative_trapezoid(m, dx=s, axis=0, initial=0)
integrate.cumulative_trapezoid(m, v), integrate.cumulative_trapezoid(i)
integrate.simpson(x), integrate.simpson(x, x=np.cumsum(x * x)), integrate.simpson(M, dx=s)
integrate.simpson(H, x=np.cumsum(h * h, 0), axis=0), integrate.simpson(m, x=np.cumsum(W))
integrate.simpson(v[:2]), integrate.simpson(v[:1])
abs(fft.fft(x, 6, norm="ortho")), fft.irfft(fft.rfft(m, workers=2)), fft.fftshift(m)
fft.ifft2(fft.fft2(t) * t).real, fft.ifftshift(fft.fftn(m), 0).imag
fft.irfftn(fft.rfftn(h)), fft.irfft(m, 4, 0), fft.rfftn(h, (4, 3)).imag, fft.ifftshift(m, 0)
""".strip().splitlines()

# These need SciPy 1.17.
RECENT_CASES = """
linalg.solve(p, v, assume_a="diagonal"), linalg.solve(p, v, assume_a="tridiagonal", transposed=True)
linalg.solve(p, v, assume_a="upper triangular"), linalg.solve(p, q, assume_a="lower triangular")
linalg.solve(p, v, assume_a="upper triangular", transposed=True)
linalg.inv(p, assume_a="pos"), linalg.inv(q, assume_a="sym", lower=True)
linalg.inv(p, assume_a="lower triangular"), linalg.cho_solve((np.stack([p, p.T]), True), v)
""".strip().splitlines()

REFUSALS = [
    ("special.factorial(i, exact=True)", "the option exact"),
    ("special.comb(i, 2, repetition=True)", "the option repetition"),
    ("special.polygamma(i, v)", "the order n"),
    ("special.multigammaln(v, 0)", "the dimension d"),
    ("linalg.solve(q, v, assume_a='nice')", "assume_a must be one of"),
    ("linalg.solve_triangular(q, v, 3)", "trans must be one of"),
    ("linalg.eigh(q, p, type=2)", "the option type"),
    ("linalg.eigvalsh(q, subset_by_index=[2, 4])", "subset_by_index"),
    ("linalg.qr(q, pivoting=True)", "the option pivoting"),
    ("linalg.qr(h)", "economic"),
    ("linalg.cholesky(c)", "square"),
    ("linalg.svd(m)", "full_matrices=False"),
    ("linalg.toeplitz(m)", "has 2 axes"),
    ("linalg.sqrtm(p)", "eigh"),
    ("distance.cdist(m, q, 'jaccard')", "metric must be one of"),
    ("distance.cdist(m, q, p=3)", "p needs the metric"),
    ("distance.cdist(m, U[:, None])", "XB must have the shape"),
    ("distance.euclidean(v, v, w)", "the option w"),
    ("distance.squareform(v)", "4 distances"),
    ("signal.convolve(m, M.T, 'valid')", "at least as large"),
    ("signal.convolve(m, v)", "equally many axes"),
    ("signal.lfilter(v, u, x, zi=v)", "zi must have the shape"),
    ("ndimage.gaussian_filter(m, s)", "pass radius"),
    ("ndimage.gaussian_filter(m, 1, order=1)", "the option order"),
    ("ndimage.laplace(i)", "astype"),
    ("integrate.simpson(x, x=v)", "x must have the shape"),
    ("integrate.odeint(np.multiply, v, [0, 1])", "sd.scan"),
    ("integrate.quad(np.sin, 0, s)", "fixed grid"),
    ("interpolate.make_interp_spline(np.arange(9), x)", "np.interp"),
    ("interpolate.interp1d(W, v)", "np.interp"),
    ("integrate.solve_ivp(lambda t, y: v, (0, 1), W)", "sd.scan"),
    ("fft.fft(v, plan=1)", "the option plan"),
]
