"""The functions of numpy_functions.py, written with the ops of `sd`. `data` is that module."""

import math

import numpy as np

import symgraph as sg


def normal_likelihood(sd, data, x, mean, root):
    covariance = root @ root.T + sd.linalg.eye(mean.shape[0])
    centred = x - mean
    distances = sd.sum(centred.T * sd.linalg.solve(covariance, centred.T), 0)
    logarithm = sd.linalg.slogdet(covariance)[1]
    return -0.5 * sd.sum(distances + logarithm + x.shape[1] * math.log(2 * math.pi))


def negative_binomial(sd, data, scores, spread):
    counts, lgamma = data.COUNTS.astype(float), sd.math.lgamma
    mean, r = sd.math.exp(scores), sd.nn.softplus(spread)
    ways = lgamma(counts + r) - lgamma(r) - data.special.gammaln(counts + 1)
    return sd.sum(ways + r * sd.math.log(r / (r + mean)) + sd.math.xlogy(counts, mean / (r + mean)))


def mixture_likelihood(sd, data, x, means, log_scales, scores):
    parts = -0.5 * sd.math.square((x - means) * sd.math.exp(-log_scales)) - log_scales
    return sd.mean(sd.math.log_sum_exp(parts + sd.nn.log_softmax(scores), 1))


def probit(sd, data, x, w):
    return -sd.mean(sd.math.log_ndtr(np.where(data.COUNTS > 2, 1.0, -1.0) * (x @ w)))


def cox(sd, data, x, w):
    risk = sd.gather(x @ w, np.argsort(-data.TIMES))
    return -sd.sum((risk - sd.math.logcumsumexp(risk)) * (data.COUNTS % 2.0))


def gaussian_process(sd, data, x, y, log_lengths):
    z = x / sd.math.exp(log_lengths)
    squares = sd.squared_norm(sd.expand_dims(z, 1) - z, -1)
    factor = sd.linalg.cholesky(sd.math.exp(-squares / 2) + 0.1 * sd.linalg.eye(y.shape[0]))
    white = sd.linalg.triangular_solve(factor, sd.expand_dims(y, 1))
    return 0.5 * sd.squared_norm(white) + sd.sum(sd.math.log(sd.linalg.diag_part(factor)))


def matern(sd, data, a, b, length):
    r = math.sqrt(5) * sd.math.abs(sd.expand_dims(a, 1) - b) / sd.math.exp(length)
    return (1 + r + r**2 / 3) * sd.math.exp(-r)


def lennard_jones(sd, data, points):
    i, j = np.triu_indices(points.shape[0], k=1)
    r = sd.norm2(sd.gather(points, i) - sd.gather(points, j), 1) + 0.5
    return 4 * sd.sum(r**-12 - r**-6)


def dihedral(sd, data, points):
    a, b, c = sd.unstack(points[1:] - points[:-1])
    first, second = sd.linalg.cross(a, b), sd.linalg.cross(b, c)
    return sd.math.atan2(sd.norm2(b) * sd.dot(a, second), sd.dot(first, second))


def allen_cahn(sd, data, u):
    rows = sd.concat([u[-1:], u[:-1]]) + sd.concat([u[1:], u[:1]])
    columns = sd.concat([u[:, -1:], u[:, :-1]], 1) + sd.concat([u[:, 1:], u[:, :1]], 1)
    return u + 0.1 * (rows + columns - 4 * u + u - u**3)


def ground_state(sd, data, potential):
    hamiltonian = sd.linalg.diag(2 + potential) - (np.eye(6, k=1) + np.eye(6, k=-1))
    energies, states = sd.linalg.eigh(hamiltonian)
    heights = data.TIMES * states[:, 0] ** 2
    return energies[0] + sd.dot(np.diff(data.TIMES) / 2, heights[1:] + heights[:-1])


def pendulum(sd, data, state):
    def slope(s):
        return sd.stack([s[1], -sd.math.sin(s[0])])

    for _ in range(3):
        state = state + 0.1 * slope(state + 0.05 * slope(state))
    return state


def cross_entropy(sd, data, logits):
    losses = sd.loss.sparse_softmax_cross_entropy(data.LABELS, logits, reduction=sg.LossReduce.NONE)
    return sd.mean(sd.math.min(losses, -math.log(1e-12)))


def robust_loss(sd, data, predicted, observed):
    error = (predicted - observed) / sd.standard_deviation(observed, bias_corrected=True)
    huber = sd.where(abs(error) <= 1, 0.5 * error**2, abs(error) - 0.5)
    ordered, middle = sd.sort(sd.math.max(0.9 * error, -0.1 * error)), error.shape[0] // 2
    return sd.dot(huber, data.COUNTS / data.COUNTS.sum()) + sd.mean(
        ordered[middle - 1 : middle + 1]
    )


def sinkhorn(sd, data, a, b):
    cost = (sd.expand_dims(a, 1) - b) ** 2
    kernel, u = sd.math.exp(-cost), sd.ones_like(a)
    for _ in range(3):
        v = 1 / (b.size * kernel.T @ u)
        u = 1 / (a.size * kernel @ v)
    return sd.sum(sd.linalg.outer(u, v) * kernel * cost)


def correlation_penalty(sd, data, x):
    centred = x - sd.mean(x, 0)
    covariance = centred.T @ centred / (x.shape[0] - 1)
    variances = sd.linalg.diag_part(covariance)
    scales = sd.math.rsqrt(variances)
    correlations = covariance * sd.linalg.outer(scales, scales)
    return sd.squared_norm(sd.linalg.triu(correlations, 1)) + sd.sum(variances)


def smoothed(sd, data, signal, taps):
    padded = sd.nn.pad(signal - sd.mean(signal), [(2, 2)], "reflect")
    weights = sd.reshape(sd.reverse(sd.nn.softmax(taps)), (-1, 1, 1))
    filtered = sd.cnn.conv1d(sd.reshape(padded, (1, 1, -1)), weights, padding="same")[0, 0]
    return sd.concat([filtered[:1], sd.cumsum(filtered[1:]) / np.arange(1.0, filtered.shape[0])])


def spectral_centroid(sd, data, signal):
    length = signal.shape[0]
    power = sd.squared_norm(sd.math.rfft(signal * np.hanning(length)), -1)
    return sd.dot(np.fft.rfftfreq(length), power) / sd.sum(power)


def warped(sd, data, values, at):
    y = sd.math.interp(2 * sd.nn.sigmoid(at), data.TIMES, values)
    slopes = sd.concat([y[1:2] - y[:1], (y[2:] - y[:-2]) / 2, y[-1:] - y[-2:-1]])
    return sd.math.sqrt(sd.mean(slopes**2)) + sd.max((y - 2) * y + 0.5)


def markov_chain(sd, data, scores, start):
    rates = sd.math.exp(scores) * (1 - np.eye(3))
    generator = rates - sd.linalg.diag(sd.sum(rates, 1))
    return sd.nn.softmax(start) @ sd.linalg.expm(0.5 * generator)
