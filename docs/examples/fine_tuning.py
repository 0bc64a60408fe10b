"""Fine-tune the `lips` refiner in your own optax loop, and save the model:  python fine_tuning.py portrait.jpg my-model

To stay short, it trains on one photo with made-up labels: the model's own points, with the mouth a tenth wider.
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
from PIL import Image

import jaxface

model = jaxface.load()
photo = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
face = jaxface.analyze(photo, model=model.only())[0]
labels = face.landmarks.copy()
labels[48:, 0] += 0.1 * (labels[48:, 0] - labels[48:, 0].mean())
batch = photo[None], face.boxes[None], labels[None]  # yours would be a stream of batches

weights, rebuild = jaxface.trainable(model.refiners["lips"])
optimizer = optax.adam(optax.cosine_decay_schedule(5e-4, 30))
state = optimizer.init(weights)


def loss(weights: dict[str, jax.Array], images: jax.Array, boxes: jax.Array, labels: jax.Array) -> jax.Array:
    tuned = model.only().with_refiner("lips", rebuild(weights))
    points = jax.vmap(tuned.measure)(images, boxes[:, None]).landmarks[:, 0]
    return jnp.mean((points - labels)[:, 48:] ** 2)


@jax.jit
def step(weights: dict[str, jax.Array], state: optax.OptState, batch: tuple) -> tuple:
    value, gradient = jax.value_and_grad(loss)(weights, *batch)
    updates, state = optimizer.update(gradient, state)
    return optax.apply_updates(weights, updates), state, value


for index in range(31):
    weights, state, value = step(weights, state, batch)
    if index % 10 == 0:
        print(f"step {index}: loss {value:.3f}")

jaxface.save(model.with_refiner("lips", rebuild(weights)), sys.argv[2])
print(f"now try: jaxface analyze {sys.argv[1]} --model {sys.argv[2]}")
