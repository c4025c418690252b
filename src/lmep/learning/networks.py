"""The classifiers that work on scaled vectors: `kernel`, `rbf`, `linear` and `bnn`.

Each is a network with at most one hidden layer. Once fitted it is plain arrays, and needs no scikit-learn.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # its linalg loads on first use, which prediction never makes

from lmep.learning.items import Numbers
from lmep.learning.points import Vectors
from lmep.learning.scaling import principal_axes, typical_norm

MOST_CENTRES = 1500
RBF_CENTRES = 100
HIDDEN_UNITS = 10
# The iterative solvers see this many principal components, whatever the descriptor's length.
MOST_COMPONENTS = 256

_PENALTIES = (0.01, 0.1, 1.0)
_SHARPNESS = np.geomspace(1, 32, 11)


@dataclass(frozen=True)
class Network:
    """softmax(hidden(x) @ weights + bias). The hidden layer is Gaussian, or tanh, or absent."""

    weights: Vectors
    bias: Vectors
    centres: Vectors | None = None
    gamma: float = 0.0
    hidden_weights: Vectors | None = None
    hidden_bias: Vectors | None = None

    def __call__(self, values: Vectors) -> Vectors:
        if self.centres is not None:
            values = _gaussian(values, self.centres, self.gamma)
        elif self.hidden_weights is not None and self.hidden_bias is not None:
            values = np.tanh(values @ self.hidden_weights + self.hidden_bias)
        return _softmax(values @ self.weights + self.bias)


def kernel(values: Vectors, labels: Numbers, folds: Numbers, seed: int) -> Network:
    """Gaussian kernel ridge regression: exact up to MOST_CENTRES images, then on that many (Nystrom)."""
    if len(values) <= MOST_CENTRES:
        return _radial(values, values, labels, folds)
    # The smallest labels are taken whole, so that none is left without a centre.
    chances = np.random.default_rng(seed).random(len(values)) * np.bincount(labels)[labels]
    return _radial(values, values[np.argsort(chances)[:MOST_CENTRES]], labels, folds)


def rbf(values: Vectors, labels: Numbers, folds: Numbers, seed: int) -> Network:
    """A Gaussian RBF network: k-means centres and ridge output weights."""
    from sklearn.cluster import KMeans

    clusters = min(RBF_CENTRES, max(2, len(values) // 2))
    members = KMeans(clusters, random_state=seed).fit_predict(_reduced(values)[0])
    centres = np.array([values[members == cluster].mean(axis=0) for cluster in np.unique(members)])
    return _radial(values, centres, labels, folds)


def linear(values: Vectors, labels: Numbers, folds: Numbers, seed: int) -> Network:
    """Multinomial logistic regression, with the penalty that does best on held-out folds."""
    from sklearn.linear_model import LogisticRegression

    inputs, axes = _reduced(values)

    def regress(rows: Numbers | slice, penalty: float) -> Network:
        weights = np.zeros((inputs.shape[1], labels.max() + 1), np.float32)
        bias = np.full(labels.max() + 1, -np.inf, np.float32)
        present = np.unique(labels[rows])
        bias[present] = 0
        if len(present) > 1:
            model = LogisticRegression(C=10 / penalty**0.5, max_iter=200).fit(inputs[rows], labels[rows])
            outputs = present[-len(model.coef_) :]  # two labels share one output, which is the second's
            weights[:, outputs], bias[outputs] = model.coef_.T, model.intercept_
        return Network(weights, bias)

    def loss(penalty: float) -> float:
        chances = np.empty((len(labels), labels.max() + 1), np.float32)
        for fold in np.unique(folds):
            chances[folds == fold] = regress(np.flatnonzero(folds != fold), penalty)(inputs[folds == fold])
        return _log_loss(chances, labels)

    best = regress(slice(None), min((1e-3, 1e-2, 0.1, 1.0), key=loss))
    return Network(axes @ best.weights, best.bias)


def bnn(values: Vectors, labels: Numbers, folds: Numbers, seed: int) -> Network:
    """A back-propagation network with one hidden layer."""
    from sklearn.neural_network import MLPClassifier

    inputs, axes = _reduced(values)
    model = MLPClassifier((HIDDEN_UNITS,), "tanh", solver="lbfgs", alpha=0.1, max_iter=150, random_state=seed)
    model.fit(inputs, labels)
    (hidden, weights), (hidden_bias, bias) = model.coefs_, model.intercepts_
    if len(bias) == 1:  # two labels share one output, which is the second's
        weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
    return Network(weights, bias, hidden_weights=axes @ hidden, hidden_bias=hidden_bias)


def _reduced(values: Vectors) -> tuple[Vectors, Vectors]:
    """The leading principal components, scaled to a typical length of 1, and the matrix that gives them."""
    axes = principal_axes(values, MOST_COMPONENTS) / typical_norm(values)
    return values @ axes, axes


def _gaussian(values: Vectors, centres: Vectors, gamma: float) -> Vectors:
    exponent = values @ centres.T
    exponent *= 2
    exponent -= np.einsum("ij,ij->i", values, values)[:, None]
    exponent -= np.einsum("ij,ij->i", centres, centres)
    exponent *= gamma
    np.clip(exponent, -30, 0, out=exponent)  # smaller floats are slow to multiply
    np.exp(exponent, out=exponent)
    return exponent


def _radial(values: Vectors, centres: Vectors, labels: Numbers, folds: Numbers) -> Network:
    gamma = 0.5 / typical_norm(values) ** 2
    among = _gaussian(centres, centres, gamma)
    # Whitened by this factor, plain ridge regression on the centres' outputs is kernel ridge regression.
    factor = scipy.linalg.cholesky(among + 1e-3 * np.eye(len(centres)), lower=True).astype(np.float32)
    if centres is values:
        features = factor.copy()
    else:
        features = scipy.linalg.solve_triangular(
            factor, _gaussian(values, centres, gamma).T, lower=True, overwrite_b=True
        ).T
    weights, bias = _ridge(features, labels, folds)
    return Network(
        scipy.linalg.solve_triangular(factor, weights, lower=True, trans="T"), bias, centres, gamma
    )


def _ridge(features: Vectors, labels: Numbers, folds: Numbers) -> tuple[Vectors, Vectors]:
    """Regress the labels' indicators on `features`, which are overwritten.

    Held-out folds choose the penalty, and the sharpness that turns the outputs into probabilities.
    """
    targets = np.eye(labels.max() + 1, dtype=np.float32)[labels]
    centre, prior = features.mean(axis=0), targets.mean(axis=0)
    features -= centre
    targets -= prior
    gram, moments = features.T @ features, features.T @ targets
    outputs = np.empty((len(_PENALTIES), *targets.shape), np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        rows = features[held]
        rest = gram - rows.T @ rows, moments - rows.T @ targets[held]
        for place, penalty in enumerate(_PENALTIES):
            outputs[place, held] = rows @ _solve(*rest, penalty) + prior
    _, sharpness, penalty = min(
        (_log_loss(_softmax(output * float(sharpness)), labels), float(sharpness), penalty)
        for output, penalty in zip(outputs, _PENALTIES, strict=True)
        for sharpness in _SHARPNESS
    )
    # Folds with no error would call for infinite sharpness. Claim no more than the rule of succession allows.
    chosen, surest = outputs[_PENALTIES.index(penalty)], (len(labels) + 1) / (len(labels) + 2)
    while _softmax(chosen * sharpness).max(axis=1).mean() > surest:
        sharpness *= 0.9
    weights = _solve(gram, moments, penalty)
    return sharpness * weights, sharpness * (prior - centre @ weights)


def _solve(gram: Vectors, moments: Vectors, penalty: float) -> Vectors:
    system = gram.copy()
    # The second term outweighs the rounding of a large collection's sums, which could make them indefinite.
    system[np.diag_indices_from(system)] += penalty + 1e-6 * np.trace(gram)
    factor = scipy.linalg.cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    weights: Vectors = scipy.linalg.cho_solve(factor, moments, check_finite=False)
    return weights


def _softmax(outputs: Vectors) -> Vectors:
    chances: Vectors = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    return chances


def _log_loss(chances: Vectors, labels: Numbers) -> float:
    """With a floor, so that a label which its fold could not learn does not decide the choice."""
    return float(-np.log(chances[np.arange(len(labels)), labels] + 1e-3).mean())
