"""Where the cascade finds the eyes in each set's photos, most of which lack some points or all."""

from collections.abc import Callable, Sequence

import cv2
import jax
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace
from jaxface.io.photos import read_photo
from jaxface.training.augment import move_points

Fitter = Callable[[Sequence[np.ndarray], np.ndarray], np.ndarray]
"""Photos and rough shapes in, shapes out."""

_STRIP_EYES = np.array([[92.0, 62.0], [208.0, 62.0]])
_GRAFT_SIZE, _GRAFT_CORNER = 440, np.array([70, 80])


def mean_shape(faces: Sequence[LabelledFace]) -> np.ndarray:
    """Upright, around the origin, with a side of 1."""
    shapes = np.stack([face.points for face in faces])
    to_photo = jax.vmap(lambda shape: ops.view_transform(ops.face_view(shape), 1))(shapes)
    pairs = zip(np.asarray(to_photo), shapes, strict=True)
    return np.mean([move_points(cv2.invertAffineTransform(matrix), shape) for matrix, shape in pairs], axis=0)


def similarity(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The 2x3 map that brings `source` nearest to `target` by turning, scaling and moving it."""
    z, w = source @ [1, 1j], target @ [1, 1j]
    a = np.vdot(z - z.mean(), w - w.mean()) / np.vdot(z - z.mean(), z - z.mean())
    b = w.mean() - a * z.mean()
    return np.array([[a.real, -a.imag, b.real], [a.imag, a.real, b.imag]])


def rough_shapes(faces: Sequence[LabelledFace], images: Sequence[np.ndarray], mean: np.ndarray) -> np.ndarray:
    """The mean shape, laid on the points that each face has. Without any, the face fills its photo."""
    shapes, five = [], np.asarray(ops.five_points(jax.numpy.asarray(mean)))
    for face, image in zip(faces, images, strict=True):
        if len(face.points):
            known = np.isfinite(face.points).all(axis=1)
            shapes.append(
                move_points(similarity((mean if len(face.points) == 68 else five)[known], face.points[known]), mean)
            )
        else:
            shapes.append((0.85 * mean + [0.5, 0.66]) * image.shape[1])
    return np.array(shapes, np.float32)


def grafted_strips(
    strips: Sequence[LabelledFace], hosts: Sequence[LabelledFace], fit: Fitter
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each strip of two eyes laid over a host face with about its yaw, so that the cascade can run; and the shapes.

    The host is put where the eyes usually are, and then again where they were found.
    """
    rng, poses = np.random.default_rng(0), np.array([host.pose_deg for host in hosts])
    nearest = [np.argsort(np.abs(poses - np.asarray(strip.pose_deg)).sum(axis=1))[:20] for strip in strips]
    chosen = [hosts[rng.choice(indices)] for indices in nearest]
    photos = {
        face.path: read_photo(face.path)[..., 1].copy() for face in {id(f): f for f in (*strips, *chosen)}.values()
    }
    eyes = [_STRIP_EYES + _GRAFT_CORNER] * len(strips)
    images, shapes = [], np.empty((0, 68, 2))
    for _ in range(2):
        maps = [similarity(_eye_centres(host.points), place) for host, place in zip(chosen, eyes, strict=True)]
        images = [_graft(photos[s.path], photos[h.path], m) for s, h, m in zip(strips, chosen, maps, strict=True)]
        shapes = fit(
            images, np.array([move_points(m, h.points) for m, h in zip(maps, chosen, strict=True)], np.float32)
        )
        eyes = [_eye_centres(shape) for shape in shapes]
    return images, shapes


def _eye_centres(shape: np.ndarray) -> np.ndarray:
    return shape[36:48].reshape(2, 6, 2).mean(axis=1)


def _graft(strip: np.ndarray, host: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    size, (left, top), (height, width) = (_GRAFT_SIZE, _GRAFT_SIZE), _GRAFT_CORNER, strip.shape
    behind = cv2.warpAffine(host, matrix, size, borderMode=cv2.BORDER_REPLICATE)
    middle = behind[top : top + height, left + width // 4 : left + 3 * width // 4]
    behind = cv2.convertScaleAbs(behind, alpha=strip[:, width // 4 : -width // 4].mean() / (middle.mean() + 1))
    front = cv2.copyMakeBorder(
        strip, top, _GRAFT_SIZE - top - height, left, _GRAFT_SIZE - left - width, cv2.BORDER_REFLECT
    )
    opacity = np.zeros(size, np.float32)
    opacity[top - 8 : top + height + 8, left - 8 : left + width + 8] = 1
    opacity = cv2.blur(opacity, (17, 17))
    return cv2.cvtColor(cv2.blendLinear(front, behind, opacity, 1 - opacity), cv2.COLOR_GRAY2RGB)
