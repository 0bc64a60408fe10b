"""Lending an expression to another face, and the reader that learns from such faces."""

import numpy as np
import pytest

import jaxface
from jaxface.training.tasks.expression_reader.transfers import SIZE, Portrait, resting_face, transfer

BROWS, MOUTH = slice(17, 27), slice(48, 68)


@pytest.fixture
def face(photo, clean):
    return Portrait.cut(photo, clean.landmarks[0])


@pytest.fixture
def actor(face):
    """At rest; and with lower brows, a furrow between them and a lower mouth. The actor is smaller than the face."""
    rest = Portrait(np.full((SIZE, SIZE), 128, np.uint8), 0.8 * face.points + 10)
    image, points = rest.image.copy(), rest.points.copy()
    points[BROWS, 1] += 2
    points[MOUTH, 1] += 1.6
    x, y = points[21:23].mean(axis=0).round().astype(int)
    image[y - 3 : y + 4, x - 1 : x + 2] = 60
    return Portrait(image, points), rest


def between_the_brows(portrait):
    x, y = portrait.points[21:23].mean(axis=0).round().astype(int)
    return int(portrait.image[y, x])


def test_an_actor_at_rest_changes_nothing(face, actor):
    same = transfer(actor[1], resting_face([actor[1]] * 2), face, 1)
    np.testing.assert_allclose(same.points, face.points, atol=0.01)
    assert np.median(np.abs(same.image.astype(int) - face.image)) == 0


def test_the_moves_come_at_the_faces_size_and_the_furrow_with_them(face, actor):
    made = transfer(*actor, face, 1)
    moved = made.points - face.points
    np.testing.assert_allclose([moved[BROWS].mean(axis=0), moved[MOUTH].mean(axis=0)], [[0, 2.5], [0, 2]], atol=0.01)
    assert between_the_brows(made) < between_the_brows(face) - 20


def test_a_mouth_that_is_given_replaces_the_actors(face, actor):
    frown = face.points.copy()
    frown[[48, 54], 1] += 3
    made = transfer(*actor, face, 1, np.array([face.points, frown]))
    np.testing.assert_allclose(made.points[MOUTH], frown[MOUTH], atol=0.01)
    np.testing.assert_allclose(made.points[BROWS, 1], face.points[BROWS, 1] + 2.5, atol=0.01)


def test_the_reader_follows_the_mouths_corners_but_not_the_faces_place_size_or_roll(clean):
    reader, points = jaxface.load().heads["expression"].reader, clean.landmarks[0]

    def logits(shape):
        return np.asarray(reader(np.zeros(8, np.float32), reader.evidence(shape, reader.features.mean[...])))

    turn = np.float32([[0.6, 0.8], [-0.8, 0.6]])
    np.testing.assert_allclose(logits(3 * points @ turn + 500), logits(points), atol=0.01)
    lowered = points.copy()
    lowered[[48, 54, 60, 64], 1] += 8
    change = dict(zip(reader.config.classes, logits(lowered) - logits(points), strict=True))
    assert change["sadness"] > change["happiness"] + 1
