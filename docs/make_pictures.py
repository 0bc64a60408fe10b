"""Draw the manual's pictures again:  python docs/make_pictures.py"""

from pathlib import Path

import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import jaxface
from jaxface import ops
from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.drawing import CONTOURS

here = Path(__file__).parent

photo = np.asarray(Image.open(SAMPLE_PHOTO).resize((1000, 600), Image.Resampling.LANCZOS, (10, 10, 450, 274)))
Image.fromarray(jaxface.analyze(photo).draw(photo)).save(here / "astronaut.jpg", quality=88)

shape = np.asarray(jaxface.load().networks.pose.mean[...])
figure = Figure(figsize=(10, 3), layout="constrained")
titles = ("all zero", "yaw +30°\nnose to the image's left", "pitch +30°\nlooking up", "roll +30°\nclockwise")
for axes, title, angles in zip(figure.subplots(1, 4), titles, 30 * np.eye(4, 3, -1), strict=True):
    rotation = np.asarray(ops.pose_to_rotation(ops.Pose(*jnp.asarray(angles))))
    points = (shape @ rotation.T)[:, :2]
    for contour in CONTOURS:
        axes.plot(*points[contour].T, color="dimgrey", linewidth=1.2)
    for axis, length, colour in zip(rotation.T, (5, 5, 10), ("tab:red", "tab:green", "tab:blue"), strict=True):
        axes.plot(*np.column_stack([points[30], points[30] + length * axis[:2]]), color=colour, linewidth=2.5)
    axes.set(title=title, xlim=(-10, 10), ylim=(-9, 9), aspect="equal")
    axes.set_axis_off()
figure.savefig(here / "angles.png", dpi=90)
