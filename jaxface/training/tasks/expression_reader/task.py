"""The reader's loss. The network and the cascade do not change, so their results are worked out once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxface import ops
from jaxface.models.expression_reader import POINTS, ExpressionReader, ReaderConfig, Whitener, laid_on
from jaxface.ops.shapes import mirror_shapes
from jaxface.training.task import Batch
from jaxface.training.tasks.expression_reader.samples import Seen

_NOISE = 0.5
"""Added to the evidence, in its standard deviations. It also lets the reader work with another cascade's points."""
_POINT_NOISE = 0.004
"""As a share of the face's side. An axis of the shapes with less spread than this is scaled down."""


class Pool(NamedTuple):
    share: float
    """Of each batch."""
    seen: Seen
    targets: np.ndarray
    """(photos, classes): the shares of the votes, for all the photos that `seen` came from."""
    rarity: float = 0.0
    """A face is drawn by its class's share of the pool to the power of minus this."""


class ReaderTask:
    def __init__(self, config: ReaderConfig, pools: Sequence[Pool], validation: Seen, labels: np.ndarray) -> None:
        """The first pool sets the axes of the evidence. `labels` are those of the validation photos."""
        self._start = _whitened(ExpressionReader(config, rngs=nnx.Rngs(0)), pools[0].seen)
        targets = [pool.targets[pool.seen.photos].astype(np.float32) for pool in pools]
        weights = [t @ (t.mean(axis=0) + 1e-3) ** -pool.rarity for t, pool in zip(targets, pools, strict=True)]
        chances = np.concatenate([p.share * w / w.sum() for w, p in zip(weights, pools, strict=True)], dtype=float)
        seen = Seen(*map(np.concatenate, zip(*(pool.seen for pool in pools), strict=True)))
        self._chances, self._targets, self._logits = chances / chances.sum(), np.concatenate(targets), seen.logits
        shapes = seen.landmarks, mirror_shapes(seen.landmarks)
        self._evidence = np.stack([_evidence(self._start, shape, seen.features) for shape in shapes])
        self._validation, self.labels = validation, labels[validation.photos]

    def build(self, rngs: nnx.Rngs) -> ExpressionReader:
        model = ExpressionReader(self._start.config, rngs=rngs)
        model.shape, model.features = nnx.clone(self._start.shape), nnx.clone(self._start.features)
        return model

    def batch(self, rng: np.random.Generator, size: int) -> Batch:
        chosen = rng.choice(len(self._chances), size, p=self._chances)
        evidence = self._evidence[rng.integers(2, size=size), chosen]
        noise = _NOISE * rng.standard_normal(evidence.shape, np.float32)
        return {"logits": self._logits[chosen], "evidence": evidence + noise, "shares": self._targets[chosen]}

    def loss(self, model: Any, batch: Batch) -> dict[str, jax.Array]:
        logits = jax.vmap(model)(batch["logits"], batch["evidence"])
        return {"votes": ops.soft_cross_entropy(logits, batch["shares"]).mean()}

    def validate(self, model: Any) -> dict[str, float]:
        """The accuracy, beside that of the network alone."""
        after, before = (
            float(np.mean(logits.argmax(axis=1) == self.labels))
            for logits in (read(model, self._validation), self._validation.logits)
        )
        return {"score": after, "network_alone": before}


def read(model: ExpressionReader, seen: Seen) -> np.ndarray:
    """The reader's logits."""
    return np.asarray(_logits(model, seen.logits, _evidence(model, seen.landmarks, seen.features)))


_evidence = jax.jit(lambda model, landmarks, features: jax.vmap(model.evidence)(landmarks, features))
_logits = jax.jit(lambda model, logits, evidence: jax.vmap(model)(logits, evidence))
_laid_on = jax.jit(jax.vmap(laid_on, in_axes=(0, None)))


def _whitened(model: ExpressionReader, seen: Seen) -> ExpressionReader:
    landmarks = np.concatenate([seen.landmarks, mirror_shapes(seen.landmarks)])
    usual = landmarks.mean(axis=0)  # upright, since each shape comes with its mirror image
    usual = (usual[POINTS] - usual[POINTS].mean(axis=0)) / np.ptp(usual, axis=0).max()
    _fit(model.shape, np.asarray(_laid_on(landmarks, usual.ravel())), _POINT_NOISE)
    _fit(model.features, seen.features, 0.01 * seen.features.std())
    return model


def _fit(whitener: Whitener, vectors: np.ndarray, noise: float) -> None:
    variances, axes = np.linalg.eigh(np.cov(vectors.T))
    whitener.mean[...] = jnp.asarray(vectors.mean(axis=0))
    whitener.axes[...] = jnp.float32(axes / np.sqrt(variances + noise**2)[None])[:, -whitener.axes.shape[1] :]
