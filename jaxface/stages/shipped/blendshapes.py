"""Facial movement as ARKit's blendshapes."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.io.columns import Column
from jaxface.models.blendshapes import BlendshapeModel, RestingFace
from jaxface.ops.meshes import on_any_mesh
from jaxface.stages.protocols import Face, Outputs
from jaxface.stages.pytrees import pytree

SIDES = ("left", "right")

BROWS = ("browDownLeft", "browDownRight", "browInnerUp", "browOuterUpLeft", "browOuterUpRight")
_SIDED = ("mouthSmile", "mouthFrown", "mouthUpperUp")
MOUTH = ("jawOpen", "mouthPucker", "mouthLeft", "mouthRight", *(f"{n}{side.title()}" for n in _SIDED for side in SIDES))

_BLINK_BELOW, _WIDE_FROM, _WIDEST = 0.9, 1.15, 1.6
"""Shares of an eye's resting openness."""


def _column(output: str, names: tuple[str, ...], shown_if: str | None = None) -> Column:
    return Column(output, tuple(f"bs_{name}" for name in names), digits=3, shown_if=shown_if)


@pytree
class BlendshapeHead:
    """The brows and the mouth from their landmarks, and the lids from the eyes' openness."""

    network: BlendshapeModel
    needs: ClassVar = ("pose", "visibility", "eyes")
    columns: ClassVar = (
        _column("bs_brows", BROWS),
        _column("bs_mouth", MOUTH, "mouth_visible"),
        *(_column(f"bs_eye_{s}", (f"eyeBlink{s.title()}", f"eyeWide{s.title()}"), f"eye_{s}_visible") for s in SIDES),
    )

    @on_any_mesh
    def __call__(self, face: Face) -> Outputs:
        return self.against(self.network.own, face.landmarks, face.outputs)

    def against(self, resting: RestingFace, landmarks: jax.Array, outputs: Outputs) -> Outputs:
        """The blendshapes of a face whose earlier heads gave `outputs`, measured from `resting`."""
        now, movements = self.as_resting(landmarks, outputs), self.network.config.names
        known = resting.known[np.array([int(not name.startswith("brow")) for name in movements])]
        weights = self.network(now.offsets - resting.offsets, _pose(outputs), known)
        openness = now.openness / resting.openness
        lids = jnp.stack([1 - openness / _BLINK_BELOW, (openness - _WIDE_FROM) / (_WIDEST - _WIDE_FROM)], axis=1)
        parts = {"bs_brows": BROWS, "bs_mouth": MOUTH}
        shapes = {output: jnp.sum(_shares(names, movements) * weights[None], axis=1) for output, names in parts.items()}
        return shapes | {f"bs_eye_{side}": jnp.clip(lids[index], 0, 1) for index, side in enumerate(SIDES)}

    def as_resting(self, landmarks: jax.Array, outputs: Outputs) -> RestingFace:
        """A face, taken to be at rest."""
        if not {"yaw_deg", "eye_left_open"} <= outputs.keys():
            raise ValueError('the head "blendshapes" needs the heads "pose" and "eyes" before it')
        openness = jnp.array([outputs[f"eye_{side}_open"] for side in SIDES])
        return RestingFace(self.network.offsets(landmarks, _pose(outputs)), openness, jnp.ones(2))

    def resting_at(self, resting: RestingFace) -> "BlendshapeHead":
        """The head for one person."""
        network = nnx.clone(self.network)
        network.set_own(resting)
        return BlendshapeHead(network)


def _pose(outputs: Outputs) -> ops.Pose:
    return ops.Pose(*(outputs[name] for name in ops.Pose._fields))


def _shares(names: tuple[str, ...], movements: tuple[str, ...]) -> np.ndarray:
    """What each of ICT's movements adds to each of ARKit's shapes, which has one `browInnerUp` for both sides."""
    spelled = [name.replace("_L", "Left").replace("_R", "Right") for name in movements]
    matches = np.array([[movement.startswith(name) for movement in spelled] for name in names], np.float32)
    return matches / matches.sum(axis=1, keepdims=True)
