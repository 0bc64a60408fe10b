import numpy as np
import pytest
from checks import agrees
from PIL import Image

from jaxface import ops


def slow_lbp(image):
    padded, codes = np.pad(image, 1, mode="edge"), np.zeros(image.shape, np.uint8)
    for y, x in np.ndindex(image.shape):
        around = padded[y : y + 3, x : x + 3].ravel()[[0, 1, 2, 5, 8, 7, 6, 3]]
        codes[y, x] = np.packbits(around >= image[y, x])[0]
    return codes


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_lbp(rng, dtype):
    images = rng.integers(0, 5, (3, 6, 9)).astype(dtype)
    agrees(ops.lbp, slow_lbp, [(image,) for image in images], atol=0)
    assert ops.lbp(images[0]).dtype == np.uint8


def test_lbp_refuses_colour(unchecked):
    with pytest.raises(ValueError, match=r"\(4, 4, 3\)"):
        ops.lbp(np.zeros((4, 4, 3)))


def test_grey_is_pillows(rng):
    cases = [(image,) for image in rng.integers(0, 256, (2, 5, 4, 3), np.uint8)]
    agrees(ops.to_grey, lambda image: np.asarray(Image.fromarray(image).convert("L")), cases, atol=0.51)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (2, 2)])
def test_lbp_of_a_sliver(rng, shape):
    image = rng.integers(0, 5, shape)
    np.testing.assert_array_equal(ops.lbp(image), slow_lbp(image))
