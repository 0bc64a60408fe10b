"""A loss on generated faces:  python landmark_loss.py portrait.jpg

The "generator" here only zooms and shifts a photo. It is trained until the face's landmarks lie on a target.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from PIL import Image

import jaxface

photo = np.asarray(Image.open(sys.argv[1]).convert("RGB"), np.float32) / 255
model = jaxface.load().only()  # the landmarks alone
face = jaxface.analyze(photo, model=model)[0]
target = 1.05 * face.landmarks + np.float32([[5, 3]])


def generate(parameters: dict[str, jax.Array]) -> jax.Array:
    """Stands for any differentiable image model: a GAN, a diffusion decoder, a renderer."""
    zoom, shift = jnp.full(2, jnp.exp(parameters["zoom"] / 100)), parameters["shift"][::-1]
    return jax.image.scale_and_translate(photo, photo.shape, (0, 1), zoom, shift, "linear")


def face_loss(image: jax.Array) -> tuple[jax.Array, jax.Array]:
    """`measure` answers for its box whatever the image shows, so the generator cannot win by losing the face."""
    measured = model.measure(image, face.boxes[None])[0]
    distance = jnp.sqrt(jnp.mean((measured.landmarks - target) ** 2))
    return distance + 10 * (1 - measured.scores), distance


parameters = {"zoom": jnp.zeros(()), "shift": jnp.zeros(2)}
optimizer = optax.adam(optax.cosine_decay_schedule(1.5, 45))
state = optimizer.init(parameters)


@jax.jit
def step(parameters: dict[str, jax.Array], state: optax.OptState) -> tuple:
    gradient, distance = jax.grad(lambda p: face_loss(generate(p)), has_aux=True)(parameters)
    updates, state = optimizer.update(gradient, state)
    return optax.apply_updates(parameters, updates), state, distance


for index in range(46):
    parameters, state, distance = step(parameters, state)
    if index % 15 == 0:
        print(f"step {index}: {distance:.2f} pixels from the target")
