import itertools

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

import symgraph as sg
from tests.ops.record import EVERY_DTYPE, Bad, BadData, Edge, Record, Sample, same_dtype

DEFINITE = np.array([[[2.0, 0.5, -0.3], [0.4, 3.0, 0.2], [-0.1, 0.6, 1.5]], np.eye(3) * 2 + 0.25])
PIVOTED = np.array([[0.5, 2.0, -1.0], [3.0, 0.3, 1.0], [1.0, -0.7, 2.5]])
SINGULAR = [[1.0, 2.0], [2.0, 4.0]]
NO_ZERO_PIVOT = [[3.0, 7.0, 11.0], [13.0, 17.0, 19.0], [16.0, 24.0, 30.0]]
NOT_SQUARE = [Bad(sg.ShapeError, (2, 3)), Bad(sg.ShapeError, (3,))]


def numeric(name, reference, samples, bad=(), **fields):
    dtypes = ("float64", "float32")
    return Record(
        name, reference, samples, bad, dtypes, result_dtype=same_dtype, roundings=64, **fields
    )


def masked(name, reference, samples, bad=()):
    return Record(f"sd.linalg.{name}", reference, samples, bad, EVERY_DTYPE)


def each(function):
    return np.vectorize(function, signature="(m,n)->(p,q)")


def determinant(x):
    """Leibniz's formula."""
    rows = range(x.shape[-1])
    return sum(
        (-1) ** sum(a > b for a, b in itertools.combinations(order, 2))
        * x[..., rows, order].prod(-1)
        for order in itertools.permutations(rows)
    )


def cofactors(x):
    result = np.empty_like(x)
    for i, j in np.ndindex(x.shape[-2:]):
        result[..., i, j] = (-1) ** (i + j) * determinant(np.delete(np.delete(x, i, -2), j, -1))
    return result


def inverse(x):
    return cofactors(x).mT / determinant(x)[..., None, None]


def set_diag(x, diagonal):
    result, positions = x.copy(), range(diagonal.shape[-1])
    result[..., positions, positions] = diagonal
    return result


def band(x, lower, upper):
    i, j = np.indices(x.shape[-2:])
    return x * (((lower < 0) | (i - j <= lower)) & ((upper < 0) | (j - i <= upper)))


def lstsq(a, b, l2_regularizer=0.0):
    if l2_regularizer:
        return inverse(a.mT @ a + l2_regularizer * np.eye(a.shape[-1])) @ a.mT @ b
    return scipy.linalg.lstsq(a, b)[0]


def eigh(x, UPLO="L"):
    """The driver is NumPy's, since another may give a vector the other sign."""
    triangle = np.tril(x) if UPLO == "L" else np.triu(x).T
    return scipy.linalg.eigh(triangle, driver="evd")


def exponential(x):
    """By SciPy's sparse routine, which shares no code with the op and never squares."""
    return scipy.sparse.linalg.expm_multiply(x.astype(float), np.eye(len(x)))


def exponential_by_eigenvalues(make_op, x, *directions):
    w, v = x.sd.linalg.eigh(x := (x + x.mT) / 2)
    steps, order = ['["exp",[0],[],[],[],[],[]]'], len(directions)
    results = [1] * (order + 2 if order else 1)
    return make_op([x, w[..., None, :], v, *directions], order, steps, results)


def symmetric_exponential(*matrices):
    x, *directions = ((x + x.mT).astype(float) / 2 for x in matrices)
    return scipy.linalg.expm_frechet(x, *directions)[1] if directions else each(exponential)(x)


def derivative_of_cube(table, *directions):
    """The terms of `(x + e1 + e2)**3` that have each direction once."""
    x = np.diag(table[0])
    factors = [x] * (3 - len(directions)) + list(directions)
    total = sum(a @ b @ c for a, b, c in itertools.permutations(factors))
    return total / (2 if len(directions) == 1 else 1)


def table_of_cube(order):
    w = np.array([-1.0, 2.0, 2.0])
    rows = [w**3, 3 * w**2, 6 * w, 6 + 0 * w][: order + 2]
    return np.array([w, *rows, *np.abs(rows[:-1])])


RECORDS = [
    Record(
        "sd.linalg.eye",
        lambda rows, columns=None: np.eye(rows, columns, dtype="float32"),
        [Sample(rows=2), Sample(rows=2, columns=3)],
    ),
    Record(
        "sd.linalg.tri",
        lambda rows, columns=None, diagonal=0: np.tri(rows, columns, diagonal, "float32"),
        [Sample(rows=2), Sample(rows=3, columns=4, diagonal=-1)],
    ),
    masked(
        "triu",
        lambda x, diagonal=0: np.triu(x, diagonal),
        [Sample((2, 3)), Sample((2, 3, 2), diagonal=-1)],
        [Bad(sg.ShapeError, (3,))],
    ),
    masked(
        "matrix_band_part",
        band,
        [Sample((3, 4), lower=1, upper=0), Sample((2, 2, 3), lower=-1, upper=1)],
    ),
    masked("diag", lambda x: x[..., None] * np.eye(3, dtype=x.dtype), [Sample((2, 3))]),
    masked("diag_part", np.linalg.diagonal, [Sample((2, 3)), Sample((2, 3, 2))]),
    masked("trace", np.linalg.trace, [Sample((2, 3)), Sample((2, 2, 2))]),
    masked(
        "set_diag",
        set_diag,
        [Sample((3, 2), (2,)), Sample((2, 2, 3), (2, 2))],
        [Bad(sg.ShapeError, (3, 3), (1,))],
    ),
    Record("sd.linalg.cross", np.cross, [Sample((2, 3), (3,))], [Bad(sg.ShapeError, (4,), (4,))]),
    numeric(
        "sd.linalg.matrix_determinant",
        determinant,
        [Sample(PIVOTED), Sample(DEFINITE), Edge(SINGULAR)],
        NOT_SQUARE,
    ),
    numeric(
        "cofactors",
        cofactors,
        [Sample(PIVOTED), Edge([SINGULAR, [[0.0, 0.0], [0.0, 0.0]], [[1.0, 2.0], [3.0, 4.0]]])],
    ),
    numeric(
        "sd.linalg.slogdet",
        lambda x: (np.sign(determinant(x)), np.log(np.abs(determinant(x)))),
        [Sample(PIVOTED), Sample(DEFINITE), Edge(SINGULAR)],
    ),
    numeric("inverse_or_nan", inverse, [Sample(PIVOTED), Sample(DEFINITE)]),
    numeric(
        "sd.linalg.logdet",
        lambda x: np.log(determinant(x)),
        [Sample(DEFINITE)],
        [BadData(sg.InvalidArgumentError, x) for x in (SINGULAR, PIVOTED)],
    ),
    numeric(
        "sd.linalg.matrix_inverse",
        inverse,
        [Sample(PIVOTED), Sample(DEFINITE), Edge([[1e-20, 0.0], [0.0, 1.0]])],
        [*NOT_SQUARE, *(BadData(sg.InvalidArgumentError, x) for x in (SINGULAR, NO_ZERO_PIVOT))],
    ),
    numeric("pseudo_inverse", each(scipy.linalg.pinv), [Sample((3, 2)), Sample((2, 2, 3))]),
    numeric(
        "sd.linalg.cholesky",
        each(lambda x: scipy.linalg.cholesky((x + x.T) / 2, lower=True)),
        [Sample(DEFINITE)],
        [BadData(sg.InvalidArgumentError, x) for x in (SINGULAR, [[1.0, 2.0], [2.0, 1.0]])],
    ),
    numeric("sd.linalg.lu", scipy.linalg.lu, [Sample(PIVOTED), Sample(DEFINITE)], NOT_SQUARE),
    numeric(
        "sd.linalg.qr",
        np.vectorize(lambda x: scipy.linalg.qr(x, mode="economic"), signature="(m,n)->(m,k),(k,n)"),
        [Sample((3, 2)), Sample((2, 2, 3))],
    ),
    numeric(
        "sd.linalg.svd",
        lambda x: tuple(np.linalg.svd(x, full_matrices=False)),
        [Sample((3, 2)), Sample((2, 2, 3))],
    ),
    numeric(
        "sd.linalg.eigh",
        np.vectorize(eigh, signature="(n,n)->(n),(n,n)", excluded={"UPLO"}),
        [Sample(PIVOTED), Sample((2, 2, 2), UPLO="U")],
        [*NOT_SQUARE, Bad(sg.InvalidArgumentError, (2, 2), UPLO="both")],
    ),
    numeric(
        "matrix_function",
        symmetric_exponential,
        [Sample(PIVOTED / 4, (3, 3)), Sample(DEFINITE / 4), Sample(PIVOTED[:2, :2] / 4)],
        call=exponential_by_eigenvalues,
    ),
    numeric(
        "divided_differences",
        derivative_of_cube,
        [
            Sample(table_of_cube(1), DEFINITE[1]),
            Sample(table_of_cube(2), DEFINITE[1], PIVOTED + PIVOTED.T),
        ],
        [Bad(sg.ShapeError, (5, 3), (3, 3)), Bad(sg.InvalidArgumentError, (4, 3))],
        differentiable=False,
    ),
    numeric(
        "sd.linalg.expm",
        each(exponential),
        [Sample(PIVOTED / 2), Sample(np.array([np.zeros((2, 2)), [[-30.0, 20.0], [10.0, -25.0]]]))],
        NOT_SQUARE,
    ),
    numeric(
        "sd.linalg.pinv",
        lambda x, rtol=None: scipy.linalg.pinv(x, rtol=rtol),
        [Sample((3, 2)), Sample((2, 2, 3)), Edge(SINGULAR), Edge(PIVOTED, rtol=0.7)],
        [Bad(sg.ShapeError, (3,)), Bad(sg.InvalidArgumentError, (2, 2), rtol=-1)],
    ),
    masked("outer", np.outer, [Sample((3,), (2,)), Sample((2, 2), ())]),
    masked("kron", np.kron, [Sample((2, 3), (2, 2)), Sample((2,), (2, 1, 2)), Sample((), (2,))]),
    numeric(
        "sd.linalg.solve",
        lambda a, b: inverse(a) @ b,
        [Sample(PIVOTED, (2, 3, 2)), Sample(DEFINITE, (3,))],
        [
            Bad(sg.ShapeError, (2, 2), (3, 1)),
            BadData(sg.InvalidArgumentError, SINGULAR, (2, 1)),
            BadData(sg.InvalidArgumentError, NO_ZERO_PIVOT, (3, 1)),
        ],
    ),
    numeric(
        "sd.linalg.triangular_solve",
        lambda a, b, lower=True: np.linalg.inv(np.tril(a) if lower else np.triu(a)) @ b,
        [Sample(DEFINITE, (3, 2)), Sample(PIVOTED, (3,), lower=False)],
        [BadData(sg.InvalidArgumentError, [[1.0, 2.0], [3.0, 0.0]], (2, 1))],
    ),
    numeric(
        "sd.linalg.lstsq",
        lstsq,
        [Sample((3, 2), (3, 2)), Sample((2, 3), (2,)), Sample((2, 3, 2), (3,), l2_regularizer=0.5)],
        [Bad(sg.InvalidArgumentError, (3, 2), (3,), l2_regularizer=-1)],
    ),
]
