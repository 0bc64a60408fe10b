"""The closest network to a capsule network that has no capsules."""

from dataclasses import replace

import jax
from flax import nnx

from jaxface.models.capsule_nets import VOTE_SCALE, CapsuleConfig, CapsuleNet


class DenseControl(CapsuleNet):
    """The same convolutions, from the same random weights, and then a ReLU and one dense layer that gives logits.

    Like the votes, and unlike an average of the maps, that layer has weights of its own for each place.
    """

    def __init__(self, config: CapsuleConfig, *, rngs: nnx.Rngs) -> None:
        super().__init__(replace(config, softmax=False), rngs=rngs)
        self.config, inputs = config, self.vote_weights.shape[-1]
        del self.vote_weights
        self.classify = nnx.Linear(inputs, len(config.classes), rngs=rngs)

    def __call__(self, grey: jax.Array) -> jax.Array:
        features = jax.nn.relu(self.primary(self.maps(grey))).reshape(len(grey), -1)
        return self.classify(VOTE_SCALE * features)
