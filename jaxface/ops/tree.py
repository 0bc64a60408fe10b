"""The two-level softmax (Peng, Zhang and Hu, on expression and identity)."""

import jax
from jaxtyping import Array, Float


def tree_log_probs(coarse_logits: Float[Array, " m"], fine_logits: Float[Array, "m n"]) -> Float[Array, "m n"]:
    """`log P(m, n) = log P(m) + log P(n | m)`, with one softmax over n for each m.

    >>> np.exp(jaxface.ops.tree_log_probs(jnp.zeros(2), jnp.zeros((2, 5))))[0].round(3)
    array([0.1, 0.1, 0.1, 0.1, 0.1], dtype=float32)
    """
    if fine_logits.ndim != 2 or coarse_logits.shape != fine_logits.shape[:1]:
        raise ValueError(f"expected logits (M,) and (M, N), got {coarse_logits.shape} and {fine_logits.shape}")
    return jax.nn.log_softmax(coarse_logits)[:, None] + jax.nn.log_softmax(fine_logits, axis=1)
