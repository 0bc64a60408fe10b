"""`accurate`'s second look at the detector's candidates, before any is measured."""

from collections.abc import Sequence
from itertools import islice

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.models.verifier import SIZE, Verifier
from jaxface.pipeline.batching import Batched
from jaxface.pipeline.detection import Candidates
from jaxface.pipeline.patch import cut_on_device, window_around
from jaxface.pipeline.resample import cut_window

MIN_VERIFIED_SCORE = 0.2
"""With a verifier, a candidate needs only this: from the detector, and again once its score has been moved."""
VERIFIER_WEIGHT, EVEN_LOGIT = 0.111, 1.48
"""How the verifier's logit moves the detector's score, which may then pass 1. From `train/confidence.py`."""
CANDIDATES_PER_SLOT = 4

_BATCH, _PATCHES_AT_ONCE = 4, 256


def verify(verifier: Verifier, image: jax.Array, found: Candidates, count: int) -> Candidates:
    """The best `count` of the candidates in a photo of floats, with their new scores."""
    patches = jax.vmap(lambda view: cut_on_device(image, view, SIZE)[0])(found.views)
    scores = _moved(found.scores, verifier(patches))
    scores, best = jax.lax.top_k(jnp.where((found.scores > 0) & (scores > MIN_VERIFIED_SCORE), scores, 0), count)
    return Candidates(jax.tree.map(lambda part: part[best], found.views), scores)


def judge_patch(verifier: Verifier, patch: jax.Array) -> jax.Array:
    return verifier(patch[None] / 255)[0]


class VerifierStage:
    """`verify` on the host, for any number of candidates."""

    def __init__(self, verifier: Verifier) -> None:
        self._run = Batched(judge_patch, verifier)

    def logits(self, photos: Sequence[np.ndarray], found: Sequence[Candidates]) -> list[np.ndarray]:
        patches = (
            (cut_window(photo, window.origin, int(window.side), SIZE),)
            for photo, (views, _) in zip(photos, found, strict=True)
            for window in (window_around(view, photo.shape, np) for view in map(ops.View, *views))
        )
        logits = []
        while some := list(islice(patches, _PATCHES_AT_ONCE)):
            logits += self._run(some, _BATCH)
        return np.split(np.array(logits, np.float32), np.cumsum([len(scores) for _, scores in found]))[:-1]

    def __call__(self, photos: Sequence[np.ndarray], found: Sequence[Candidates]) -> list[Candidates]:
        results = []
        for (views, scores), logits in zip(found, self.logits(photos, found), strict=True):
            scores = _moved(scores, logits)
            best = np.argsort(-scores)[: np.sum(scores > MIN_VERIFIED_SCORE)]
            results.append(jax.tree.map(lambda part, best=best: part[best], Candidates(views, scores)))
        return results


def _moved(scores: jax.Array, logits: jax.Array | np.ndarray) -> jax.Array:
    return scores + VERIFIER_WEIGHT * (logits - EVEN_LOGIT)
