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
    ("linalg.svd(m)", "full_matrices=False"),
    ("linalg.toeplitz(m)", "has 2 axes"),
    ("linalg.sqrtm(p)", "eigh"),
]
