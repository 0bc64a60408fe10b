"""Expression above, identity below (Peng, Zhang and Hu, on multi-task expression recognition)."""

from typing import Any, Protocol

import jax
import jax.numpy as jnp
from flax import nnx
from jax.typing import ArrayLike

from jaxface import ops
from jaxface.models.backbone_net import FEATURE_WIDTH

NOBODY = -1
"""The person of a sample that has no subject."""

_MASKED = -1e30


class Trunk(Protocol):
    """An expression network that shares its features."""

    @property
    def shared_width(self) -> int: ...

    def early(self, crops: jax.Array, /) -> jax.Array: ...

    def late(self, early: jax.Array, /) -> tuple[jax.Array, jax.Array]: ...


class IdentityBranches(nnx.Module):
    """For each expression, a softmax over the people who were seen with it. All read one identity feature."""

    def __init__(self, shared_width: int, seen: ArrayLike, *, rngs: nnx.Rngs) -> None:
        """`seen` is boolean, (expressions, people)."""
        self.seen = nnx.Variable(jnp.asarray(seen, bool))
        self.feature = nnx.Linear(shared_width, FEATURE_WIDTH, rngs=rngs)
        self.weights = nnx.Param(0.01 * jax.random.normal(rngs.params(), (*self.seen.shape, FEATURE_WIDTH)))
        self.biases = nnx.Param(jnp.zeros(self.seen.shape))

    def __call__(self, shared: jax.Array, expressions: jax.Array) -> jax.Array:
        """The logits (batch, people) in each sample's own branch. No other branch is computed."""
        feature = jax.nn.relu(self.feature(shared))
        logits = jnp.einsum("bnf,bf->bn", self.weights[...][expressions], feature) + self.biases[...][expressions]
        return jnp.where(self.seen[...][expressions], logits, _MASKED)

    def loss(self, shared: jax.Array, expressions: jax.Array, people: jax.Array) -> jax.Array:
        """`-log P(person | expression)` for each sample, and zero for `NOBODY`."""
        log_probs = jax.nn.log_softmax(self(shared, expressions))
        return jnp.where(people == NOBODY, 0, -jnp.take_along_axis(log_probs, people[:, None], axis=1)[:, 0])


class TreeClassifier(nnx.Module):
    """An expression network with identity branches beside it. Only the network, `exported`, is ever stored.

    `seen` is boolean, (expressions, people): who was seen with which expression.
    """

    def __init__(self, network: Trunk, seen: ArrayLike, *, rngs: nnx.Rngs) -> None:
        self.exported: Any = network
        self.identity = IdentityBranches(network.shared_width, seen, rngs=rngs)

    def __call__(self, crops: jax.Array) -> jax.Array:
        """`log P(expression, person)`, (batch, expressions, people)."""
        logits, shared = self.exported.late(self.exported.early(crops))
        every = jnp.broadcast_to(jnp.arange(logits.shape[1])[None], logits.shape)
        return jax.vmap(ops.tree_log_probs)(logits, jax.vmap(self.identity, (None, 1), 1)(shared, every))
