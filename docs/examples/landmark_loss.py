"""Landmarks as a loss inside another JAX program: find the shift and zoom that bring a face onto a target."""

import jax
import jax.numpy as jnp
import optax

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.io.photos import read_photo

image = jnp.asarray(read_photo(SAMPLE_PHOTO)[:256, 100:356]) / 255
model = jaxface.load(max_faces=1)
target = 1.1 * jaxface.analyze(image).landmarks[0] + jnp.array([-20.0, 6.0])


def render(parameters: dict[str, jax.Array]) -> jax.Array:
    """Stands for any differentiable image model: a generator, a renderer, a warp."""
    zoom, shift = jnp.full(2, jnp.exp(parameters["zoom"] / 100)), parameters["shift"][::-1]
    return jax.image.scale_and_translate(image, image.shape, (0, 1), zoom, shift, "linear")


@jax.jit
@jax.value_and_grad
def loss(parameters: dict[str, jax.Array], model: jaxface.Model) -> jax.Array:
    faces = model(render(parameters))
    return faces.valid[0] * jnp.mean((faces.landmarks[0] - target) ** 2)


parameters = {"zoom": jnp.zeros(()), "shift": jnp.zeros(2)}
optimizer = optax.adam(optax.cosine_decay_schedule(2.0, 150))
state = optimizer.init(parameters)
for step in range(151):
    value, gradient = loss(parameters, model)
    updates, state = optimizer.update(gradient, state)
    parameters = optax.apply_updates(parameters, updates)
    if step % 50 == 0:
        print(f"step {step}: {value**0.5:.2f} pixels from the target")
