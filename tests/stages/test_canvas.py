"""Faces of any size in photos of any size."""

import itertools
from dataclasses import replace

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scenes import head, scene

import jaxface
from jaxface import ops
from jaxface.ops.warp import resize_whole
from jaxface.runtime.cutting import cut_tiles
from jaxface.stages import Detections
from jaxface.stages.canvas import CANVASES, levels


def heads(photo, clean, face_size, places, size):
    scale = face_size / np.sqrt(np.prod(clean.boxes[0, 2:] - clean.boxes[0, :2]))
    small = cv2.resize(head(photo), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return scene(*((small, x, y) for x, y in places), size=size)


def test_the_tiles_cover_any_photo_in_an_area_that_grows_with_it(rng):
    for size in np.exp(rng.uniform(0, 9.5, (500, 2))).astype(int).tolist():
        found = levels(size)
        assert found[0].fitted[0] >= int(size[0] * 14 / (20 if max(size) <= 1024 else 32))
        assert len(found[-1].corners) == 1
        assert all(
            level.canvas in CANVASES and (level.corners[-1] + level.canvas >= level.fitted).all() for level in found
        )
        area = sum(len(level.corners) * np.prod(level.canvas) for level in found)
        assert area < 0.5 * np.prod(np.add(size, 900))


@pytest.mark.parametrize("size", [(3024, 4032), (3001, 4003)])
def test_a_large_photo_is_reduced_by_halving(size):
    first, second = levels(size)
    assert not np.remainder([first.searched(np.broadcast_to(0, size)).shape, first.fitted], 2).any()
    assert np.subtract(size, second.photo).max() <= 1


@pytest.mark.parametrize("shape", [(300, 200), (90, 70), (50, 32), (23, 17), (7, 5), (500, 333)])
def test_the_host_resizes_a_photo_as_the_device_does(photo, shape):
    image = photo[:400, :256].astype(np.float32)
    expected = ops.resize_window(image, np.zeros(2), np.array([256, 400]), shape)
    np.testing.assert_allclose(resize_whole(image, shape, np), expected, atol=0.02)
    [[tile]] = cut_tiles(photo[:400, :256], [levels((400, 256))[0]._replace(fitted=shape, canvas=(512, 512))])
    np.testing.assert_allclose(tile[1 : shape[0] - 1, 1 : shape[1] - 1], expected[1:-1, 1:-1], atol=2)


@pytest.mark.parametrize(("face_size", "size"), [(32, (3000, 4000)), (100, (900, 12000)), (20, (768, 1024))])
def test_small_faces_are_found_once_each_all_over_a_photo(photo, clean, face_size, size):
    places = list(
        itertools.product(
            *(np.linspace(0, side - 3 * face_size, n).astype(int) for side, n in zip(size[::-1], (9, 3), strict=True))
        )
    )
    assert len(jaxface.analyze(heads(photo, clean, face_size, places, size))) == len(places)


@pytest.mark.parametrize("face_size", [32, 130, 300])
def test_a_face_on_the_seam_of_two_tiles_is_found_once(photo, clean, face_size):
    size = 800, 4000
    level = levels(size)[0]
    seam = (level.corners[1, 1] + 32) * size[1] / level.fitted[1]
    images = (heads(photo, clean, face_size, [(int(seam - face_size) + x, 50)], size) for x in range(-120, 121, 20))
    assert {len(faces) for faces in jaxface.analyze_many(images)} == {1}


def test_min_face_finds_smaller_faces_or_leaves_them_out(photo, clean):
    image = np.vstack([heads(photo, clean, side, [(700, 20)], (300, 4000)) for side in (18, 40, 100)])
    counts = [len(jaxface.analyze(image, min_face=side)) for side in (16, 32, 80, 300)]
    assert counts == [3, 2, 1, 0]
    for wrong in (0, 7, np.nan, np.inf):
        with pytest.raises(ValueError, match="min_face must be at least 8"):
            jaxface.analyze(image, min_face=wrong)


def test_the_pure_model_searches_tiles_too_and_says_when_its_slots_run_out():
    def bright_spots(image, *, count):
        rows = jnp.argsort(-image.max(axis=(1, 2)))[:1]
        centres = jnp.stack([image[rows, :, 0].argmax(axis=1), rows], axis=1)
        return Detections(jnp.hstack([centres - 20, centres + 20]), 1.0 * (image.max(keepdims=True)[0, 0] > 0.5))

    model, image = replace(jaxface.load(max_faces=2), detector=bright_spots), np.zeros((500, 5000, 3), np.float32)
    detect = jax.jit(model.detect)
    for spots in [300], [300, 4700], [300, 2500, 4700]:
        for x in spots:
            image[201:205, x + 1 : x + 5] = 1
        for found in map(jax.device_get, (model.detect(image), detect(image))):
            centres = found.boxes[found.valid].reshape(-1, 2, 2).mean(axis=1)
            assert (len(centres), found.overflow) == (min(len(spots), 2), len(spots) > 2)
            assert all(min(np.abs(centre - [x + 3, 203]).max() for x in spots) < 4 for centre in centres)
