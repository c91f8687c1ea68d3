"""Twenty functions in plain NumPy and SciPy. Each comes with the shapes of its arguments."""

import numpy as np
import scipy.linalg
from scipy import special

FUNCTIONS = {}
COUNTS = np.array([0, 3, 1, 4, 2, 7])
LABELS = np.array([2, 0, 1, 1, 3, 0])
TIMES = np.linspace(0, 2, 6)


def taking(*shapes):
    return lambda function: FUNCTIONS.setdefault(function.__name__, (function, shapes))[0]


@taking((6, 3), (3,), (3, 3))
def normal_likelihood(x, mean, root):
    covariance = root @ root.T + np.eye(len(mean))
    centred = x - mean
    _, logarithm = np.linalg.slogdet(covariance)
    distances = np.einsum("ni,in->n", centred, np.linalg.solve(covariance, centred.T))
    return -0.5 * np.sum(distances + logarithm + x.shape[1] * np.log(2 * np.pi))


@taking((6,), ())
def negative_binomial(scores, spread):
    mean, r = np.exp(scores), np.logaddexp(0, spread)
    ways = special.gammaln(COUNTS + r) - special.gammaln(r) - special.gammaln(COUNTS + 1)
    return (ways + r * np.log(r / (r + mean)) + special.xlogy(COUNTS, mean / (r + mean))).sum()


@taking((6, 1), (3,), (3,), (3,))
def mixture_likelihood(x, means, log_scales, scores):
    parts = -0.5 * np.square((x - means) * np.exp(-log_scales)) - log_scales
    return special.logsumexp(parts + scores - special.logsumexp(scores), axis=1).mean()


@taking((6, 3), (3,))
def probit(x, w):
    return -np.mean(special.log_ndtr(np.where(COUNTS > 2, 1, -1) * x.dot(w)))


@taking((6, 2), (2,))
def cox(x, w):
    risk = np.dot(x, w)[np.argsort(-TIMES)]
    return -np.sum((risk - np.logaddexp.accumulate(risk)) * (COUNTS % 2))


@taking((6, 2), (6,), (2,))
def gaussian_process(x, y, log_lengths):
    z = x / np.exp(log_lengths)
    squares = np.sum((z[:, np.newaxis] - z[np.newaxis]) ** 2, axis=-1)
    factor = np.linalg.cholesky(np.exp(-squares / 2) + 0.1 * np.identity(y.size))
    white = np.linalg.solve(factor, y)
    return 0.5 * white @ white + np.log(np.diag(factor)).sum()


@taking((5,), (4,), ())
def matern(a, b, length):
    r = np.sqrt(5) * np.abs(np.subtract.outer(a, b)) / np.exp(length)
    return (1 + r + r**2 / 3) * np.exp(-r)


@taking((5, 3))
def lennard_jones(points):
    i, j = np.triu_indices(len(points), k=1)
    r = np.linalg.norm(points[i] - points[j], axis=1) + 0.5
    return 4 * np.sum(np.power(r, -12) - np.power(r, -6))


@taking((4, 3))
def dihedral(points):
    a, b, c = np.diff(points, axis=0)
    first, second = np.cross(a, b), np.cross(b, c)
    return np.arctan2(np.linalg.norm(b) * np.dot(a, second), np.inner(first, second))


@taking((5, 6))
def allen_cahn(u):
    laplacian = sum(np.roll(u, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * u
    return u + 0.1 * (laplacian + u - u**3)


@taking((6,))
def ground_state(potential):
    hamiltonian = np.diag(2 + potential) - np.eye(6, k=1) - np.eye(6, k=-1)
    energies, states = np.linalg.eigh(hamiltonian)
    return energies[0] + np.trapezoid(TIMES * states[:, 0] ** 2, TIMES)


@taking((2,))
def pendulum(state):
    def slope(s):
        return np.array([s[1], -np.sin(s[0])])

    for _ in range(3):
        state = state + 0.1 * slope(state + 0.05 * slope(state))
    return state


@taking((6, 4))
def cross_entropy(logits):
    shifted = logits - logits.max(axis=1, keepdims=True)
    probabilities = np.exp(shifted) / np.exp(shifted).sum(axis=1, keepdims=True)
    chosen = probabilities[np.arange(len(logits)), LABELS]
    return -np.log(np.clip(chosen, 1e-12, None)).mean()


@taking((6,), (6,))
def robust_loss(predicted, observed):
    error = (predicted - observed) / observed.std(ddof=1)
    huber = np.where(np.abs(error) <= 1, 0.5 * error**2, np.abs(error) - 0.5)
    return np.average(huber, weights=COUNTS) + np.median(np.maximum(0.9 * error, -0.1 * error))


@taking((4,), (5,))
def sinkhorn(a, b):
    cost = (a.reshape(-1, 1) - b.reshape(1, -1)) ** 2
    kernel, u = np.exp(-cost), np.ones_like(a)
    for _ in range(3):
        v = 1 / (b.size * kernel.T @ u)
        u = 1 / (a.size * kernel @ v)
    return np.sum(np.outer(u, v) * kernel * cost)


@taking((6, 3))
def correlation_penalty(x):
    correlations = np.corrcoef(x, rowvar=False)
    return np.linalg.norm(np.triu(correlations, 1), "fro") ** 2 + np.trace(np.cov(x.T))


@taking((12,), (3,))
def smoothed(signal, taps):
    padded = np.pad(signal - signal.mean(), 2, mode="reflect")
    filtered = np.convolve(padded, special.softmax(taps), mode="same")
    return np.concatenate([filtered[:1], np.cumsum(filtered[1:]) / np.arange(1, len(filtered))])


@taking((16,))
def spectral_centroid(signal):
    power = np.abs(np.fft.rfft(signal * np.hanning(len(signal)))) ** 2
    return np.sum(np.fft.rfftfreq(len(signal)) * power) / np.sum(power)


@taking((6,), (9,))
def warped(values, at):
    resampled = np.interp(2 * special.expit(at), TIMES, values)
    return np.sqrt(np.mean(np.gradient(resampled) ** 2)) + np.polyval([1, -2, 0.5], resampled).max()


@taking((3, 3), (3,))
def markov_chain(scores, start):
    rates = np.exp(scores) * (1 - np.eye(3))
    generator = rates - np.diag(rates.sum(axis=1))
    return special.softmax(start) @ scipy.linalg.expm(0.5 * generator)
