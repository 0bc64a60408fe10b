"""Draw the pictures of the three papers on points and pose again:  python docs/papers/make_pictures.py"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

import jaxface
from jaxface import ops
from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.drawing import CONTOURS
from jaxface.models.ferns import in_box
from jaxface.models.parallel_alexnet import REGION_SIZE, REGIONS, cut_crop
from jaxface.papers.mouth_constraint import cut_mouth, load_ferns, load_mouth_classifier
from jaxface.papers.parallel_alexnet import load_parallel_alexnet, square_box
from jaxface.papers.pose_from_3d_model import SEVEN
from jaxface.runtime.loading import load_personal_shape
from jaxface.stages.shipped.heads import MOUTH_STATES


def panels(*titles: str) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(2.7 * len(titles), 3), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(titles)), titles, strict=True):
        axes.set(title=title, aspect="equal")
        axes.set_axis_off()
    return figure, figure.axes


def show_face(axes: Axes) -> None:
    axes.imshow(image, interpolation="lanczos")
    x, y = ((box[:2] + box[2:]) / 2).tolist()
    axes.set(xlim=(x - 75, x + 75), ylim=(y + 75, y - 75))


def outline(axes: Axes, points: np.ndarray | jax.Array, colour: str) -> None:
    for contour in CONTOURS:
        axes.plot(*np.asarray(points)[contour].T, color=colour, linewidth=1.2)


here, image = Path(__file__).parent, jnp.asarray(np.asarray(Image.open(SAMPLE_PHOTO)))
face = jaxface.analyze(SAMPLE_PHOTO)[0]
box, landmarks = jnp.asarray(face.boxes), jnp.asarray(face.landmarks)

ferns, grey = load_ferns(), ops.to_grey(image)
rough = ferns(grey, box)
mouth = cut_mouth(image / 255, ops.mouth_view(rough))
probs = jax.nn.softmax(load_mouth_classifier()(mouth[None])[0])
answer = f"the classifier:\n{probs.max():.0%} {MOUTH_STATES[probs.argmax()]}"
figure, (start, first, crop, second) = panels("the start", "the first pass", answer, "the constrained pass")
shapes = in_box(ferns.mean[...], box), rough, ferns.from_view(grey, ops.face_view(rough), probs)
for axes, shape in zip((start, first, second), shapes, strict=True):
    show_face(axes)
    outline(axes, shape, "turquoise")
crop.imshow(np.clip(mouth, 0, 1))
figure.savefig(here / "mouth-constraint.jpg", dpi=90)

figure, (*inputs, result) = panels("red: the face", "green: no mouth", "blue: no eyes", "the joined points")
pixels = cut_crop(image / 255, square_box(box))
for channel, (axes, region) in enumerate(zip(inputs, REGIONS, strict=True)):
    part = jax.image.resize(pixels[region.top : region.bottom, :, channel], (REGION_SIZE, REGION_SIZE), "linear")
    axes.imshow(np.clip(part, 0, 1)[..., None] * np.eye(3)[channel])
show_face(result)
result.scatter(*load_parallel_alexnet().locate(image, square_box(box)).T, color="turquoise", s=18)
figure.savefig(here / "parallel-alexnet.jpg", dpi=90)

figure, (seen, *turned) = panels("the seven points", "her shape", "turned by 40°", "from the side")
show_face(seen)
seen.scatter(*landmarks[SEVEN].T, color="turquoise", s=18)
regression = load_personal_shape().regression
for axes, yaw in zip(turned, (0, 40, 90), strict=True):
    rotation = np.asarray(ops.pose_to_rotation(ops.Pose(*np.array([yaw, 0.0, 0.0]))))
    for solid, colour in ((regression.solid_mean, "silver"), (regression(landmarks), "teal")):
        outline(axes, ((solid - regression.solid_mean.mean(axis=0)) @ rotation.T)[:, :2], colour)
    axes.set(xlim=(-10, 10), ylim=(-10, 9))
figure.savefig(here / "pose-from-3d-model.jpg", dpi=90)
