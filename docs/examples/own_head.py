"""Add two results of your own to a video's table:  python own_head.py clip.mp4 faces.csv

It needs the `pandas` extra.
"""

import sys

import jax
import jax.numpy as jnp
import pandas as pd

import jaxface
from jaxface.stages import Face


def mouth_width(face: Face) -> dict[str, jax.Array]:
    """From the landmarks alone. In video it follows the smoothed points."""
    mouth, eyes = (jnp.linalg.norm(face.landmarks[a] - face.landmarks[b]) for a, b in [(48, 54), (36, 45)])
    return {"mouth_width": mouth / eyes}


def cheek_colour(face: Face) -> dict[str, jax.Array]:
    """From a small crop between the jaw, the nose and the eye."""
    return {"cheek": face.crop(8, margin=0.1, around=(2, 31, 41)).mean(axis=(0, 1))}


model = jaxface.load().only().with_head("mouth_width", mouth_width)
model = model.with_head(
    "cheek",
    cheek_colour,
    columns=[jaxface.Column("cheek", ("cheek_r", "cheek_g", "cheek_b"))],
    smoothing=None,  # keep each frame's own colour
)

table = pd.concat(frame.to_pandas() for frame in jaxface.analyze_video(sys.argv[1], model=model))
table[["frame", "time_s", "face", "mouth_width", "cheek_r", "cheek_g", "cheek_b"]].to_csv(sys.argv[2], index=False)
