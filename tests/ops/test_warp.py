import numpy as np
from checks import agrees, is_finite
from scipy import ndimage

from jaxface import ops


def bilinear(image, points):
    at = np.moveaxis(points[..., ::-1], -1, 0)
    planes = [ndimage.map_coordinates(plane, at, order=1, mode="grid-constant") for plane in image.transpose(2, 0, 1)]
    return np.stack(planes, axis=-1)


def test_sampling_inside_and_outside(rng):
    agrees(ops.sample_bilinear, bilinear, [(rng.random((6, 9, 3)), rng.uniform(-3, 11, (50, 2))) for _ in range(3)])


def test_affine_warp(rng):
    grid = np.mgrid[:5, :7][::-1].transpose(1, 2, 0)
    cases = [(rng.random((8, 9, 2)), np.eye(2, 3) + rng.normal(0, 0.4, (2, 3))) for _ in range(3)]
    agrees(lambda i, t: ops.warp_affine(i, t, (5, 7)), lambda i, t: bilinear(i, grid @ t[:, :2].T + t[:, 2]), cases)


def test_reducing_a_window_that_cannot_be_halved_averages_areas(rng):
    def reference(image, origin, extent):
        window = np.pad(image, ((9, 9), (9, 9), (0, 0)))[origin[1] + 9 :, origin[0] + 9 :][: extent[1], : extent[0]]
        return window.repeat(4, axis=0).repeat(3, axis=1).reshape(4, extent[1], 3, extent[0], 3).mean(axis=(1, 3))

    windows = [((0, 0), (11, 10)), ((-3, 2), (7, 9)), ((8, 6), (7, 10))]
    cases = [(rng.random((10, 12, 3)), np.array(origin), np.array(extent)) for origin, extent in windows]
    agrees(lambda *a: ops.resize_window(*a, (4, 3)), reference, cases)


def test_enlarging_or_slightly_reducing_a_window_interpolates(rng):
    grid = np.mgrid[:9, :9][::-1].transpose(1, 2, 0)
    cases = [(rng.random((6, 6, 3)), np.array([1, -1]), np.array(extent)) for extent in ((4, 5), (13, 18))]
    agrees(lambda *a: ops.resize_window(*a, (9, 9)), lambda i, o, e: bilinear(i, o + (grid + 0.5) * e / 9 - 0.5), cases)


def test_shrink(rng):
    cases = [(image,) for image in rng.integers(0, 256, (2, 8, 12, 3), np.uint8)]
    agrees(lambda image: ops.shrink(image, 4), lambda image: image.reshape(2, 4, 3, 4, 3).mean(axis=(1, 3)), cases)


def test_finite_on_pixel_centres_far_outside_and_for_empty_windows():
    image = np.ones((4, 4, 1))
    is_finite(ops.sample_bilinear, image, np.array([[0, 0], [3, 3], [-1, 4], [1e9, -1e9]]))
    is_finite(lambda *a: ops.warp_affine(*a, (2, 2)), image, np.zeros((2, 3)))
    is_finite(lambda *a: ops.resize_window(*a, (2, 2)), image, np.zeros(2), np.zeros(2))
