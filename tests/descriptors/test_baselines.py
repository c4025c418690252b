"""The baselines against scikit-image, SciPy and PyWavelets, or against their formulas."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose
from PIL import Image
from scipy import ndimage, stats
from skimage import data, feature

import lmep
from lmep.descriptors import gaussian, shearlet

IMAGE = data.camera()[100:401, 150:420]
DISC = np.hypot(*(np.indices(IMAGE.shape) - 140)) < 70
masks = pytest.mark.parametrize("mask", [np.ones(IMAGE.shape, bool), DISC], ids=["whole", "disc"])


@masks
@pytest.mark.parametrize("bins", [1, 10, 32, 256])
def test_the_intensity_histogram(mask, bins):
    expected = np.histogram(IMAGE[mask], bins, (0, 256))[0] / mask.sum()
    assert_allclose(lmep.describe(IMAGE, f"inth:{bins=}", mask), expected, atol=1e-7)


@masks
def test_co_occurrence(mask):
    grey = (IMAGE // 8 + 1) * mask
    # scikit-image turns clockwise, and measures a diagonal step by its length.
    steps = [
        (n * (np.sqrt(2) if turn % 2 else 1), -turn * np.pi / 4) for turn in range(4) for n in range(1, 6)
    ]
    matrices = np.concatenate([feature.graycomatrix(grey, [d], [a], 33, True)[1:, 1:] for d, a in steps], 2)
    shares = (matrices / matrices.sum(axis=(0, 1)))[..., 0]
    numbers = np.arange(1, 33)
    assert_allclose(lmep.describe(IMAGE, "glcm1", mask), np.einsum("i,j,ijn", numbers, numbers, shares), 1e-6)
    assert_allclose(
        lmep.describe(IMAGE, "glcm2", mask), feature.graycoprops(matrices, "correlation")[:, 0], 1e-6
    )


def test_co_occurrence_of_a_flat_image():
    white = np.full((300, 300), 255, np.uint8)
    assert (lmep.describe(white, "glcm1") == 32 * 32).all()
    assert (lmep.describe(white, "glcm2") == 1).all()


@pytest.mark.parametrize("sigma", gaussian.SIGMAS)
def test_gaussian_derivatives_sum_to_zero_and_are_scipys_otherwise(sigma):
    kernels = gaussian.derivative_kernels(sigma)
    assert_allclose([kernel.sum() for kernel in kernels], [1, 0, 0], atol=1e-15)
    impulse = np.eye(len(kernels[0]))[len(kernels[0]) // 2]
    for order, kernel in enumerate(kernels):
        theirs = ndimage.gaussian_filter1d(impulse, sigma, order=order, mode="constant")[::-1]
        assert_allclose(kernel, theirs - (order > 0) * theirs.sum() * kernels[0], atol=1e-12)


@masks
def test_the_gaussian_bank(mask):
    expected = []
    for sigma in gaussian.SIGMAS:
        k = gaussian.derivative_kernels(sigma)
        smooth, x, y, xx, yy, xy = (
            ndimage.correlate1d(ndimage.correlate1d(IMAGE * 1.0, k[down], 0), k[across], 1)[mask]
            for down, across in [(0, 0), (0, 1), (1, 0), (0, 2), (2, 0), (1, 1)]
        )
        for response in smooth, xx + yy, np.hypot(x, y), xx * yy - xy**2:
            expected += [response.mean(), *stats.moment(response, [2, 3, 4])]
    assert_allclose(lmep.describe(IMAGE, "gfb", mask), expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("region", [(0, 0, 270, 301), (5, 9, 256, 256), (30, 40, 50, 70)])
def test_the_haar_approximation_of_a_box(region):
    x, y, width, height = region
    box = Image.fromarray(IMAGE[y : y + height, x : x + width].astype(np.float32))
    expected = pywt.wavedec2(np.asarray(box.resize((256, 256), Image.Resampling.BILINEAR)), "haar", level=3)[
        0
    ]
    assert_allclose(lmep.describe(IMAGE, "hit", region=region), expected.ravel(), rtol=1e-5)


def plain_shearlets(shape, scales):
    def v(x):
        return np.clip(np.polyval([-20, 70, -84, 35, 0, 0, 0, 0], np.clip(x, 0, 1)), 0, 1)

    def b(w):
        rising, falling = np.sin(np.pi / 2 * v(w - 1)), np.cos(np.pi / 2 * v(w / 2 - 1))
        return np.select([w < 1, w <= 2, w < 4], [0, rising, falling])

    w1, w2 = np.meshgrid(*(4**scales * np.fft.fftfreq(side) for side in shape), indexing="ij")
    r, cone = np.maximum(abs(w1), abs(w2)), abs(w1) >= abs(w2)
    with np.errstate(all="ignore"):
        t = np.nan_to_num(np.where(cone, w2 / w1, w1 / w2))
    bank = [np.cos(np.pi / 2 * v(2 * r - 1))]
    for j in range(scales):
        for k in range(-(2**j), 2**j + 1):
            band = np.hypot(b(2 * r / 4**j), b(r / 4**j)) * np.sqrt(v(1 - abs(2**j * t + k)))
            bank += [band] if abs(k) == 2**j else [band * cone, band * ~cone]
    return [np.sqrt((band**2 + np.roll(band[::-1, ::-1], 1, (0, 1)) ** 2) / 2) for band in bank]


@pytest.mark.parametrize("shape", [(32, 32), (31, 45), (20, 33), (33, 20), (1, 2)])
@pytest.mark.parametrize("scales", [1, 2, 3])
def test_shearlets_are_a_tight_frame_that_reconstructs(shape, scales):
    filters = np.array(
        [np.pad(f, ((0, 0), (0, shape[1] // 2 + 1 - f.shape[1]))) for f in shearlet.filters(shape, scales)]
    )
    assert len(filters) == 2 ** (scales + 2) - 3
    assert_allclose(np.square(filters).sum(axis=0), 1, atol=1e-4)
    assert_allclose(
        filters**2, np.square(plain_shearlets(shape, scales))[..., : shape[1] // 2 + 1], atol=1e-4
    )
    image = IMAGE[100 : 100 + shape[0], 100 : 100 + shape[1]]
    spectra = np.array([np.fft.rfft2(band) for band in shearlet.transform(image, scales)])
    assert_allclose(np.fft.irfft2((spectra * filters).sum(axis=0), shape), image, atol=1e-3)


@masks
def test_shearlet_statistics(mask):
    bands = np.fft.ifft2(np.fft.fft2(IMAGE) * plain_shearlets(IMAGE.shape, 2)).real[:, mask]
    expected = np.column_stack([abs(bands).mean(axis=1), bands.std(axis=1), stats.entropy(bands**2, axis=1)])
    assert_allclose(lmep.describe(IMAGE, "shearlet", mask), expected.ravel(), rtol=1e-4)


def test_the_shearlets_of_a_flat_image_hold_no_noise():
    assert not lmep.describe(np.full((45, 50), 201, np.uint8), "shearlet")[3:].any()
