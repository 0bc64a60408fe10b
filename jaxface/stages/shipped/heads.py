"""Head pose, mouth state and expression."""

from dataclasses import field
from typing import ClassVar

import jax

from jaxface import ops
from jaxface.io.columns import Column
from jaxface.models.backbone_net import BackboneNet
from jaxface.models.expression import ExpressionNet
from jaxface.models.expression_panel import ExpressionPanel
from jaxface.models.expression_reader import ExpressionReader
from jaxface.models.pose import PoseModel
from jaxface.ops.meshes import on_any_mesh
from jaxface.stages.protocols import Face, Outputs
from jaxface.stages.pytrees import STATIC, pytree

MOUTH_STATES = ("closed", "parted", "open")


@pytree
class PoseHead:
    """The angles under which a 3D face fits the landmarks best."""

    network: PoseModel
    columns: ClassVar = tuple(Column(name, (name,), digits=2) for name in ops.Pose._fields)

    @on_any_mesh
    def __call__(self, face: Face) -> Outputs:
        return self.network(face.landmarks)._asdict()


@pytree
class MouthHead:
    """How far the lips are apart, read off the landmarks."""

    needs: ClassVar = ("visibility",)
    columns: ClassVar = (
        Column("mouth_state", ("mouth_state",), labels=MOUTH_STATES, shown_if="mouth_visible", otherwise="hidden"),
        Column("mouth_ratio", ("mouth_ratio",), digits=4),
    )

    @on_any_mesh
    def __call__(self, face: Face) -> Outputs:
        return {"mouth_state": ops.mouth_state(face.landmarks), "mouth_ratio": ops.mouth_ratio(face.landmarks)}


@pytree
class ExpressionHead:
    """A network's probabilities for the face, framed as its training pictures were."""

    network: ExpressionNet | BackboneNet | ExpressionPanel
    margin: float = field(metadata=STATIC)
    rise: float = field(metadata=STATIC)
    """The frame against the face's view: its side, and how far its centre lies above."""
    needs_mouth: bool = field(default=False, metadata=STATIC)
    """Whether a hidden mouth makes the class `unclear`. A user's own classes may well be about masks."""
    reader: ExpressionReader | None = None
    """Corrects the logits from the network's features and the landmarks. It suits only the network it learnt from."""

    @property
    def needs(self) -> tuple[str, ...]:
        return ("visibility",) if self.needs_mouth else ()

    @property
    def columns(self) -> tuple[Column, ...]:
        classes, seen = self.network.config.classes, "mouth_visible" if self.needs_mouth else None
        return (
            Column("expression_probs", ("expression",), labels=classes, shown_if=seen, otherwise="unclear"),
            Column("expression_probs", tuple(f"p_{name}" for name in classes), digits=5),
        )

    @on_any_mesh
    def __call__(self, face: Face) -> Outputs:
        crops = self.crop(face, self.network.crop_shape)[None]
        if self.reader is None:
            return {"expression_probs": jax.nn.softmax(self.network(crops)[0])}
        logits, features = self.network.late(crops)
        evidence = self.reader.evidence(face.landmarks, features[0])
        return {"expression_probs": jax.nn.softmax(self.reader(logits[0], evidence))}

    def crop(self, face: Face, shape: tuple[int, ...]) -> jax.Array:
        """What a network with this `crop_shape` is shown: grey if it has two axes."""
        crop = face.crop(shape[0], margin=self.margin, rise=self.rise)
        return crop if len(shape) == 3 else ops.to_grey(crop)
