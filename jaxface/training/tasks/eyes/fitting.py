"""The numbers that are stored with the eye reader, fitted on held-out faces."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.data.records import LabelledFace
from jaxface.io.photos import read_photo
from jaxface.models.eye_reader import BROW, LIDS, EyeReader
from jaxface.models.eyes import EYE, OTHER_EYE
from jaxface.runtime.cutting import cut_patch
from jaxface.runtime.programs import Program
from jaxface.stages.model import Model
from jaxface.stages.patch import Patch, Window
from jaxface.stages.shipped import ReadEyes
from jaxface.stages.steps import refine

_TRUSTS = np.linspace(0.05, 1, 20, dtype=np.float32)
_POINTS = np.stack([EYE, OTHER_EYE])


def usual_aspect(faces: Sequence[LabelledFace]) -> float:
    """The median height over width of labelled eyes."""
    return float(np.median(jax.vmap(ops.eye_aspects)(jnp.asarray(np.stack([face.points for face in faces])))))


def trust_errors(model: Model, network: EyeReader, aspect: float, faces: Sequence[LabelledFace]) -> np.ndarray:
    """(trusts, 2): the NME of the brows and of the lids, when `network` follows the model's other refiners."""
    stages = model.only().with_refiner("lids", ReadEyes(network, 1, 1, aspect)).face_stages
    true = np.stack([face.points for face in faces])
    views = map(ops.View, *jax.device_get(jax.vmap(ops.face_view)(jnp.asarray(true))))
    patches = (cut_patch(read_photo(face.path), view) for face, view in zip(faces, views, strict=True))
    errors = np.linalg.norm(Program(_at_each_trust, stages)(patches, 4, pad=True) - true[:, None], axis=-1)
    errors = np.mean(errors / np.linalg.norm(true[:, 45] - true[:, 36], axis=1)[:, None, None], axis=0)
    return 100 * np.column_stack([errors[:, _POINTS[:, part].ravel()].mean(axis=1) for part in (BROW, LIDS)])


def choose_trusts(errors: np.ndarray, slack: float = 0.01) -> dict[str, float]:
    """The highest trusts within `slack` of the least error, since the reader follows a movement best."""
    brow, lid = (round(float(_TRUSTS[part <= (1 + slack) * part.min()].max()), 2) for part in errors.T)
    return {"brow_trust": brow, "lid_trust": lid}


def _at_each_trust(stages: Any, pixels: jax.Array, window: Window, view: ops.View) -> jax.Array:
    *earlier, reader = stages.refiners.values()
    patch = Patch.of(pixels)
    fit = refine(earlier, patch, window.to_patch(view), stages.calibration.constraint)

    def shape(trust: jax.Array) -> jax.Array:
        return window.to_photo(replace(reader, brow_trust=trust, lid_trust=trust)(patch, fit).landmarks)

    return jax.vmap(shape)(jnp.asarray(_TRUSTS))
