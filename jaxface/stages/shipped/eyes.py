"""The eyes: a refiner that reads each one alone, and the heads for openness, irises and gaze."""

from dataclasses import field
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.io.columns import Column
from jaxface.models.eye_reader import BROW, IRIS, LIDS, EyeReader
from jaxface.models.eyes import EYE, OTHER_EYE
from jaxface.ops import safe
from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.views import axes_of
from jaxface.stages.patch import Patch
from jaxface.stages.protocols import Face, Fit, Outputs
from jaxface.stages.pytrees import STATIC, pytree

SIDES = ("right", "left")
"""The person's own, in the order of every array here."""

_POINTS = np.stack([EYE, OTHER_EYE])
_CORNERS = _POINTS[:, LIDS][:, [0, 3]]
_UPPER, _LOWER = np.array([1, 2]), np.array([5, 4])
_NARROWEST = 0.15
"""An eye that is narrower than this share of the face's side is foreshortened, not wide open."""
_APART_FACING, _APART_IN_PROFILE = 0.38, 0.26
"""The distance between the eyes, as a share of the face's side, at yaws of about 35 and 55 degrees."""
_WIDEST_TURN = np.radians(55)
"""How far an eye can turn in its head."""


@pytree
class ReadEyes:
    """A close look at each eye, which moves its lids and its brow and leaves what else it saw for the heads.

    The points of an open eye move `lid_trust` of the way. Earlier stages draw every eye open, so the narrower an eye
    is, the less they count. Toward a profile they know the face better, and only a narrow eye still moves. A hidden eye
    keeps its points, and with a `lid_trust` of 0 so does every eye.
    """

    network: EyeReader
    brow_trust: float = field(metadata=STATIC)
    lid_trust: float = field(metadata=STATIC)
    usual_aspect: float = field(metadata=STATIC)
    """The height over the width of an eye whose openness is 1."""

    @on_any_mesh
    def __call__(self, patch: Patch, fit: Fit) -> Fit:
        config, old = self.network.config, fit.landmarks[_POINTS]
        centres = old.mean(axis=1)
        right, left = (
            ops.to_grey(patch.crop(fit.view._replace(centre=c), config.margin, config.size)[0]) for c in centres
        )
        read = self.network(jnp.stack([right, left[:, ::-1]])[..., None])
        pixel = config.margin / config.size
        level = (read.points - (config.size - 1) / 2) * pixel
        lids, aspect = jax.vmap(_closed)(level[:, LIDS], jax.nn.sigmoid(read.shut_logit))
        openness = aspect / self.usual_aspect
        new = centres[:, None] + fit.view.side * _in_image(level.at[:, LIDS].set(lids), fit.view)

        apart = safe.divide(safe.norm(centres[1] - centres[0]), fit.view.side)
        facing = jnp.clip((apart - _APART_IN_PROFILE) / (_APART_FACING - _APART_IN_PROFILE), 0, 1)
        narrow = jnp.clip(2 - 2 * openness, 0, 1) * (self.lid_trust > 0)
        lid_trust = narrow + (1 - narrow) * facing * self.lid_trust
        trust = jnp.tile(lid_trust[:, None], (1, IRIS)).at[:, BROW].set(facing * self.brow_trust)
        trust *= jax.nn.sigmoid(3 * read.visible_logit + 3)[:, None]
        landmarks = fit.landmarks.at[_POINTS].set(old + trust[..., None] * (new[:, :IRIS] - old))
        view = ops.face_view(landmarks)
        # All in the face's own frame, so that they follow the landmarks when video smooths those.
        extras = {
            "eye_open": openness,
            "eye_visible": jax.nn.sigmoid(read.visible_logit),
            "iris_offset": safe.divide(_levelled(new[:, IRIS] - landmarks[_CORNERS].mean(axis=1), view), view.side),
            "iris_radius": safe.divide(read.radius * pixel * fit.view.side, view.side),
            "eye_gaze": _levelled(_in_image(read.gaze[:, None], fit.view)[:, 0], view),
        }
        return fit._replace(landmarks=landmarks, extras={**fit.extras, **extras})


@pytree
class EyesHead:
    """For each eye: whether it can be seen, how far it is open, and its iris."""

    columns: ClassVar = tuple(
        Column(name, (name,), digits=3, shown_if=None if name.endswith("visible") else f"eye_{side}_visible")
        for names in (["eye_{}_open"], ["iris_{}_x", "iris_{}_y", "iris_{}_radius"], ["eye_{}_visible"])
        for side in SIDES[::-1]
        for name in (pattern.format(side) for pattern in names)
    )

    @on_any_mesh
    def __call__(self, face: Face) -> Outputs:
        seen, view = _seen(face), face.view
        irises = face.landmarks[_CORNERS].mean(axis=1) + view.side * safe.matmul(
            seen["iris_offset"], axes_of(view.down)
        )
        both = {
            "eye_{}_open": seen["eye_open"],
            "iris_{}_x": irises[:, 0],
            "iris_{}_y": irises[:, 1],
            "iris_{}_radius": view.side * seen["iris_radius"],
            "eye_{}_visible": seen["eye_visible"],
        }
        return {name.format(side): pair[index] for name, pair in both.items() for index, side in enumerate(SIDES)}


@pytree
class GazeHead:
    """The mean line of sight of the eyes that are seen and open, kept within their reach from the head's direction."""

    needs: ClassVar = ("pose",)
    columns: ClassVar = (
        Column("gaze_yaw_deg", ("gaze_yaw_deg",), digits=2, shown_if="gaze_visible"),
        Column("gaze_pitch_deg", ("gaze_pitch_deg",), digits=2, shown_if="gaze_visible"),
        Column("gaze_visible", ("gaze_visible",), digits=3),
    )

    @on_any_mesh
    def __call__(self, face: Face) -> Outputs:
        seen = _seen(face)
        usable = seen["eye_visible"] * jnp.clip(seen["eye_open"] / 0.5, 0, 1)
        nose = ops.pose_to_rotation(ops.Pose(*(face.outputs[name] for name in ops.Pose._fields)))[:, 2]
        lines = jnp.vstack([safe.matmul(seen["eye_gaze"], axes_of(face.view.down)), nose[:2] * jnp.array([1, -1])])
        # The head's own direction counts only when neither eye does.
        weights = jnp.append(usable**2, 1e-3)
        gaze, head = _angles(safe.matmul(weights / weights.sum(), lines)), _angles(lines[2])
        yaw, pitch = jnp.rad2deg(jnp.clip(gaze, head - _WIDEST_TURN, head + _WIDEST_TURN))
        return {"gaze_yaw_deg": yaw, "gaze_pitch_deg": pitch, "gaze_visible": usable.max()}


def _closed(lids: jax.Array, shut: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Level lids (6, 2) that do not cross, and that meet if the eye is surely shut; and their height over width."""
    middle, gap = (lids[_UPPER] + lids[_LOWER]) / 2, lids[_LOWER] - lids[_UPPER]
    gap = gap.at[:, 1].max(0) * jnp.clip((0.9 - shut) / 0.6, 0, 1)
    aspect = gap[:, 1].mean() / jnp.maximum(safe.norm(lids[3] - lids[0]), _NARROWEST)
    return lids.at[_UPPER].set(middle - gap / 2).at[_LOWER].set(middle + gap / 2), aspect


def _levelled(vectors: jax.Array, view: ops.View) -> jax.Array:
    return safe.matmul(vectors, axes_of(view.down).T)


def _in_image(vectors: jax.Array, view: ops.View) -> jax.Array:
    """Vectors (2, n, 2) of the right eye's crop and of the left eye's mirrored one, along the image's axes."""
    return safe.matmul(vectors * jnp.array([[[1, 1]], [[-1, 1]]]), axes_of(view.down))


def _angles(line: jax.Array) -> jax.Array:
    """Yaw and pitch in radians, of a unit vector whose x and y in the image are `line`."""
    pitch = jnp.arcsin(jnp.clip(-line[1], -0.99, 0.99))
    return jnp.stack([jnp.arcsin(jnp.clip(-line[0] / jnp.cos(pitch), -0.99, 0.99)), pitch])


def _seen(face: Face) -> Outputs:
    if "eye_open" not in face.extras:
        raise ValueError('the heads "eyes" and "gaze" need the refiner "lids"; leave them out with model.only(...)')
    return face.extras
