"""The classifiers that work on scaled vectors: `kernel`, `rbf`, `linear` and `bnn`.

Each is a network with at most one hidden layer. Once fitted it is plain arrays, and needs no scikit-learn.
"""

from dataclasses import dataclass

import numpy as np

from lmep.learning import ridge
from lmep.learning.points import Vectors
from lmep.learning.scaling import principal_axes, typical_norm
from lmep.learning.splits import assign_folds
from lmep.learning.truth import Numbers

MOST_EXACT, MOST_CENTRES = 3000, 1500
RBF_CENTRES = 100
HIDDEN_UNITS = 10
# The iterative solvers see this many principal components, whatever the descriptor's length.
MOST_COMPONENTS = 256

_PENALTIES = (0.01, 0.1, 1.0)
_SHARPNESS = np.geomspace(1, 32, 11).tolist()
_TUNING_FOLDS = 4
_MOST_TUNED, _TUNING_SAMPLE = 1000, 600  # more images than the first are tuned on a sample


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
        return softmax(self.outputs(values))

    def outputs(self, values: Vectors) -> Vectors:
        if self.centres is not None:
            values = ridge.gaussian(values, self.centres, self.gamma)
        elif self.hidden_weights is not None and self.hidden_bias is not None:
            values = np.tanh(values @ self.hidden_weights + self.hidden_bias)
        return values @ self.weights + self.bias


def kernel(values: Vectors, labels: Numbers, groups: Numbers, seed: int) -> Network:
    """Gaussian kernel ridge regression: exact up to MOST_EXACT images, then on MOST_CENTRES (Nystrom)."""
    centres = values if len(values) <= MOST_EXACT else values[balanced_sample(labels, MOST_CENTRES, seed)]
    return _tuned_ridge(values, centres, labels, groups, seed)


def rbf(values: Vectors, labels: Numbers, groups: Numbers, seed: int) -> Network:
    """A Gaussian RBF network: k-means centres and ridge output weights."""
    from sklearn.cluster import KMeans

    clusters = min(RBF_CENTRES, max(2, len(values) // 2))
    members = KMeans(clusters, random_state=seed).fit_predict(_reduced(values)[0])
    centres = np.array([values[members == cluster].mean(axis=0) for cluster in np.unique(members)])
    return _tuned_ridge(values, centres, labels, groups, seed)


def linear(values: Vectors, labels: Numbers, groups: Numbers, seed: int) -> Network:
    """Multinomial logistic regression, with the penalty that does best on held-out folds."""
    from sklearn.linear_model import LogisticRegression

    inputs, axes = _reduced(values)
    folds = assign_folds(labels, groups, _TUNING_FOLDS, np.random.default_rng(seed))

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
        probabilities = np.empty((len(labels), labels.max() + 1), np.float32)
        for fold in np.unique(folds):
            held = folds == fold
            probabilities[held] = regress(np.flatnonzero(~held), penalty)(inputs[held])
        return _log_loss(probabilities, labels)

    best = regress(slice(None), min((1e-3, 1e-2, 0.1, 1.0), key=loss))
    return Network(axes @ best.weights, best.bias)


def bnn(values: Vectors, labels: Numbers, groups: Numbers, seed: int) -> Network:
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


def _tuned_ridge(values: Vectors, centres: Vectors, labels: Numbers, groups: Numbers, seed: int) -> Network:
    """Held-out groups choose the penalty, and the sharpness that turns the outputs into probabilities."""
    gamma, targets = ridge.width(values), np.eye(labels.max() + 1, dtype=np.float32)[labels]
    similar = ridge.gaussian(values, centres, gamma)
    among = None if centres is values else ridge.gaussian(centres, centres, gamma)
    size = min(max(_TUNING_SAMPLE, 10 * targets.shape[1]), MOST_EXACT)
    rows = balanced_sample(labels, size if len(labels) > _MOST_TUNED else _MOST_TUNED, seed)
    folds = assign_folds(labels[rows], groups[rows], _TUNING_FOLDS, np.random.default_rng(seed))
    # With more centres than rows, exact regression on the rows is quicker and much the same.
    few = among is not None and len(among) < len(rows)
    if among is None:
        sample = similar[rows].take(rows, axis=1)
    else:
        sample = similar[rows] if few else ridge.gaussian(some := values[rows], some, gamma)
    outputs = np.empty((len(_PENALTIES), len(rows), targets.shape[1]), np.float32)
    for fold in np.unique(folds):
        held = folds == fold
        columns = sample if few else sample.compress(~held, axis=1)
        for output, penalty in zip(outputs, _PENALTIES, strict=True):
            weights, bias = ridge.solve(columns[~held], targets[rows[~held]], penalty, among if few else None)
            output[held] = columns[held] @ weights + bias
    (_, sharpness), penalty = min(
        zip((calibrate(each, labels[rows]) for each in outputs), _PENALTIES, strict=True)
    )
    weights, bias = ridge.solve(similar, targets, penalty, among)
    return Network(sharpness * weights, sharpness * bias, centres, gamma)


def calibrate(outputs: Vectors, labels: Numbers) -> tuple[float, float]:
    """The least log loss of softmax(sharpness * outputs) on held-out items, and that sharpness."""
    loss, sharpness = min((_log_loss(softmax(outputs * each), labels), each) for each in _SHARPNESS)
    # Folds with no error would call for infinite sharpness. Claim no more than the rule of succession allows.
    while softmax(outputs * sharpness).max(axis=1).mean() > (len(labels) + 1) / (len(labels) + 2):
        sharpness *= 0.9
    return loss, sharpness


def balanced_sample(labels: Numbers, size: int, seed: int) -> Numbers:
    """At most `size` random rows. The rarest labels are taken whole, so that none is left out."""
    keys = np.random.default_rng(seed).random(len(labels)) * np.bincount(labels)[labels]
    return np.sort(np.argsort(keys)[:size])


def softmax(outputs: Vectors) -> Vectors:
    probabilities: Vectors = np.exp(outputs - outputs.max(axis=1, keepdims=True))
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities


def _log_loss(probabilities: Vectors, labels: Numbers) -> float:
    """With a floor, so that a label which its fold could not learn does not decide the choice."""
    return float(-np.log(probabilities[np.arange(len(labels)), labels] + 1e-3).mean())
