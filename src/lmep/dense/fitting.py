"""Teach the U-Net: randomly moved views of the frames, a loss of cross-entropy and Dice, and Muon."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from lmep.dense.network_input import ACROSS, COLOUR, DETAIL, DOWN, LEVEL, TEXTURE, Bytes, Planes
from lmep.dense.unet import SMALLEST, Floats, UNet, softmax
from lmep.workers.threads import thread_map

BATCH, SHARES = 8, 4  #: views in a step, and the threads that can share them
EMPTY = 0.25  #: the most views that are of frames with nothing outlined
RATE, PLAIN_RATE, MOMENTUM, DECAY = 0.02, 0.01, 0.9, 0.02
ENTROPY = 3  #: its weight against Dice


class TrainingSet(NamedTuple):
    """What is taught."""

    frames: Sequence[Planes]
    classes: int  #: background included
    placed: bool  #: whether position in the frame means something
    mirror: bool  #: whether left and right may swap


def fit(taught: TrainingSet, steps: int, seed: int, threads: int, advance: Callable[[], object]) -> UNet:
    """The trained network, which is the same for any number of `threads`."""
    rng = np.random.default_rng(seed)
    net = UNet.random(taught.classes, rng)
    optimiser, odds = _Muon(net), _odds(taught.frames)
    totals = [UNet(taught.classes) for _ in range(SHARES)]

    def share(total: UNet, rng: np.random.Generator, turned: list[Floats]) -> None:
        total.values[:] = 0
        for number in np.searchsorted(odds, rng.random(BATCH // SHARES)):
            image, labels = _moved(taught.frames[number], taught, rng)
            net.add_gradient(image, partial(loss_slope, labels=labels), turned, total)

    streams = rng.spawn(SHARES)
    with threadpool_limits(1), thread_map(min(threads, SHARES)) as each:
        for step in range(steps):
            list(each(partial(share, turned=net.turned()), totals, streams))
            for total in totals[1:]:
                totals[0].values += total.values
            optimiser.step(totals[0], min((step + 1) / 20, 1, (1 - step / steps) / 0.7))
            advance()
    return net


def loss_slope(logits: Floats, labels: Bytes) -> Floats:
    """The loss's gradient at the logits. Dice counts for all outlines together, and for each class shown."""
    found = softmax(logits)
    truth = np.zeros_like(found)
    shown = np.flatnonzero(np.bincount(labels.ravel()))
    for value in shown:  # four flags are the bytes of one word
        truth[value] = np.bitwise_count((labels == value).view(np.uint32)[..., 0]) / np.float32(4)

    def dice_slope(found: Floats, truth: Floats) -> Floats:
        size = found.sum() + truth.sum() + 1
        slope: Floats = ((2 * np.vdot(found, truth) + 1) / size - 2 * truth) / size
        return slope

    slope = np.zeros_like(found)
    slope[0] = -dice_slope(1 - found[0], 1 - truth[0])
    if len(found) > 2 and len(classes := shown[shown > 0]):
        slope[0] /= 2
        for value in classes:
            slope[value] = dice_slope(found[value], truth[value]) / (2 * len(classes))
    slope -= (slope * found).sum(axis=0)
    result: Floats = slope * found + (found - truth) * (ENTROPY / found[0].size)
    return result


def _odds(frames: Sequence[Planes]) -> Floats:
    """The cumulative chance of drawing each frame."""
    empty = np.array([not frame.labels.any() for frame in frames])
    weights = np.where(empty, min(1, EMPTY / (1 - EMPTY) * (~empty).sum() / max(empty.sum(), 1)), 1).cumsum()
    odds: Floats = weights / weights[-1]
    return odds


def _moved(frame: Planes, taught: TrainingSet, rng: np.random.Generator) -> tuple[Floats, Bytes]:
    """A square view of a frame, turned, zoomed, shifted and lit at random."""

    def about(reach: float, count: int | None = None) -> Floats:
        return np.asarray(rng.uniform(-reach, reach, count))

    shape = np.array(frame.labels.shape)
    slack = np.maximum(shape / 2 - SMALLEST, 0)
    centre = about(1, 2) * slack
    if slack.min() > SMALLEST / 4 and rng.random() < 2 / 3 and len(inside := np.flatnonzero(frame.labels)):
        # The view is a small part of this frame, and would seldom meet an outline by chance.
        place = np.unravel_index(rng.choice(inside), frame.labels.shape)
        centre = np.clip(place - shape / 2 + about(0.7 * SMALLEST, 2), -slack, slack)
    flip = rng.choice([-1, 1]) if taught.mirror else 1
    angle, stretch = about(0.3), np.exp(about(0.25) + about(0.12) * [1, -1])
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]) * stretch * [1, flip]
    origin = (shape - 1) / 2 + centre + about(0.15 * SMALLEST, 2) - turn.sum(axis=1) * (SMALLEST - 0.5)

    factors, offsets, down, across = gains = frame.gains(taught.placed)
    offsets[[DOWN, ACROSS]] = (centre * [1, flip] - SMALLEST) / 2 * [down[DOWN], across[ACROSS]]
    gains[:2, DETAIL] *= np.exp(about(0.3))
    offsets[DETAIL] += about(0.3)
    offsets[TEXTURE] += about(0.3, 4)
    gains[:2, COLOUR] *= np.exp(about(0.3))
    offsets[COLOUR] += about(0.3, 2)
    if not frame.calibrated:
        factors[LEVEL] *= np.exp(about(0.4))
        offsets[LEVEL] += about(0.3)
    return frame.view(SMALLEST, SMALLEST, np.c_[turn, origin], gains)


class _Muon:
    """Momentum made orthogonal for the filters (Jordan et al. 2024), and Adam for the few other weights.

    Every direction of a filter then learns at one pace, so few steps are needed, and no batch statistics.
    """

    def __init__(self, net: UNet) -> None:
        self.net, self.velocity = net, UNet(len(net.head))
        self.plain = slice(sum(weights.size for weights in net.filters), None)
        self.squares, self.steps = np.zeros_like(net.values[self.plain]), 0

    def step(self, gradient: UNet, pace: float) -> None:
        self.steps += 1
        self.velocity.values += (1 - MOMENTUM) * (gradient.values - self.velocity.values)
        self.squares += 0.01 * (gradient.values[self.plain] ** 2 - self.squares)
        mean = self.velocity.values[self.plain] / (1 - MOMENTUM**self.steps)
        size = np.sqrt(self.squares / (1 - 0.99**self.steps)) + 1e-8
        self.net.values[self.plain] -= pace * PLAIN_RATE * mean / size
        for weights, now, past in zip(self.net.filters, gradient.filters, self.velocity.filters, strict=True):
            ahead = (now + MOMENTUM / (1 - MOMENTUM) * past).reshape(-1, weights.shape[3])
            weights *= 1 - pace * RATE * DECAY
            weights -= pace * RATE * _orthogonal(ahead).reshape(weights.shape)


def _orthogonal(tall: Floats) -> Floats:
    """A matrix with the same singular vectors, and singular values near 1, by Newton-Schulz steps."""
    tall = tall / (np.linalg.norm(tall) + np.float32(1e-12))
    for _ in range(4):
        gram = tall.T @ tall
        tall = 3.4445 * tall + tall @ (2.0315 * gram @ gram - 4.775 * gram)
    return tall
