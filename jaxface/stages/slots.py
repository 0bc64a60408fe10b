"""The pure model's schedule: one image, and a fixed number of slots for its faces."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxface import ops
from jaxface.forks import refuse_forked_process
from jaxface.ops.meshes import on_any_mesh
from jaxface.ops.warp import footprints, resize_whole
from jaxface.stages import steps
from jaxface.stages.canvas import Level, levels
from jaxface.stages.fingerprint import fingerprint_of
from jaxface.stages.patch import window_around
from jaxface.stages.pytrees import inside_jit, is_traced, packed
from jaxface.stages.steps import Candidates, Measurement

if TYPE_CHECKING:
    from jaxface.stages.model import Model

_CANDIDATES_PER_SLOT = 4
"""How many a verifier gets to choose from."""
_SEEN_AT_MOST = 6
"""One face may be found in four tiles, and on other levels."""


class Slots:
    """Inside a trace: every step is part of one program, and every slot costs time."""

    xp: Any = jnp

    def __init__(self, image: Any, max_faces: int) -> None:
        self.image, self._max_faces = image, max_faces
        self.overflow: Any = np.False_

    def propose(self, detector: Any, min_face: float | None) -> Candidates:
        # One slot more than is needed tells whether there were too few.
        count = (self._max_faces + 1) * (1 if getattr(detector, "verifier", None) is None else _CANDIDATES_PER_SLOT)
        run = self._step(steps.propose, detector, count=count)
        xp, pyramid, parts = self.xp, levels(self.image.shape, min_face), []
        image = pyramid[0].searched(self.image)
        for level in pyramid:
            image = resize_whole(image, level.fitted, xp)
            room = level.corners[-1] + level.canvas - level.fitted
            found = self._tiles(run, xp.pad(image, [(0, room[0]), (0, room[1]), (0, 0)]), level)
            self.overflow |= (found.scores > 0).sum(axis=1).max() >= count
            parts.append(level.to_photo(found, min_face, xp))
        if len(parts) == 1:
            return parts[0]
        found = jax.tree.map(lambda *rows: xp.concatenate(rows), *parts)
        best = xp.argsort(-found.scores, stable=True)[xp.arange(_SEEN_AT_MOST * count) % len(found.scores)]
        order, scores = self._step(steps.rank, None)(found.boxes[best], found.scores[best], np.float32(0))
        self.overflow |= (found.scores > 0).sum() > len(best)
        self.overflow |= scores[count - 1] > 0
        return jax.tree.map(lambda part: part[best[order[:count]]], found)._replace(scores=scores[:count])

    def on_patches(self, step: Callable[..., Any], stage: Any, candidates: Candidates, size: int) -> Any:
        on_patch = self._step(step, stage)

        def run(view: ops.View, score: Any) -> Any:
            window = window_around(jax.lax.stop_gradient(view) if self.xp is jnp else view, self.image.shape, self.xp)
            patch = cut(self.image, window.origin, self.xp.full(2, window.side), (size, size))
            return on_patch(patch, window, view, score)

        return self._each(run, candidates)

    def shortlist(self, candidates: Candidates, scores: Any) -> Candidates:
        candidates = candidates if scores is None else candidates._replace(scores=scores)
        self.overflow |= (candidates.scores > 0).sum() > self._max_faces
        slots = self.xp.arange(self._max_faces)
        order = self.xp.argsort(-candidates.scores, stable=True)[slots % len(candidates.scores)]
        best = jax.tree.map(lambda part: part[order], candidates)
        return best._replace(scores=self.xp.where(slots < len(candidates.scores), best.scores, 0))

    def select(self, measured: Measurement, min_score: float) -> Measurement:
        order, scores = self._step(steps.rank, None)(measured.box, measured.score, np.float32(min_score))
        return self.masked(jax.tree.map(lambda part: part[order], measured), scores > 0)

    def masked(self, slots: Any, valid: Any) -> Any:
        """Zeros, which pass no gradient, in the slots that are not `valid`."""
        xp = self.xp
        return jax.tree.map(
            lambda part: xp.where(valid.reshape(-1, *[1] * (part.ndim - 1)), part, xp.zeros_like(part)), slots
        )

    def _step(self, step: Callable[..., Any], stage: Any, **settings: Any) -> Callable[..., Any]:
        return functools.partial(step, packed(stage), **settings)

    def _each(self, run: Callable[..., Any], candidates: Candidates) -> Any:
        return jax.vmap(run)(candidates.views, candidates.scores)

    def _tiles(self, run: Callable[..., Candidates], sheet: Any, level: Level) -> Candidates:
        if len(level.corners) == 1:
            return jax.tree.map(lambda part: part[None], run(sheet))
        corners = np.pad(level.corners, [(0, 0), (0, 1)])
        return jax.lax.map(lambda corner: run(jax.lax.dynamic_slice(sheet, corner, (*level.canvas, 3))), corners)


class _EagerSlots(Slots):
    """Outside a trace: NumPy cuts the pixels, so the compiled steps serve every size of image."""

    xp = np

    def __init__(self, image: np.ndarray, max_faces: int, version: str) -> None:
        super().__init__(image, max_faces)
        self._version = version

    def _step(self, step: Callable[..., Any], stage: Any, **settings: Any) -> Callable[..., Any]:
        flat = jax.tree.flatten(packed(stage))  # once, since it takes as long as running the stage
        return lambda *arguments: jax.device_get(_run(step, self._version, flat, arguments, settings))

    def _each(self, run: Callable[..., Any], candidates: Candidates) -> Any:
        rows = []
        for *view, score in zip(*candidates.views, candidates.scores, strict=True):
            empty = rows and not score > 0
            rows.append(jax.tree.map(np.zeros_like, rows[0]) if empty else run(ops.View(*view), score))
        return jax.tree.map(lambda *parts: np.stack(parts), *rows)

    def _tiles(self, run: Callable[..., Candidates], sheet: Any, level: Level) -> Candidates:
        tiles = (sheet[top:, left:][: level.canvas[0], : level.canvas[1]] for top, left in level.corners)
        return jax.tree.map(lambda *parts: np.stack(parts), *map(run, tiles))


def run_in_slots(job: Callable[..., Any], model: "Model", image: Any, *arguments: Any) -> Any:
    """`job(model, slots, *arguments)`, compiled whole inside a trace and step by step outside one."""
    refuse_forked_process()
    leaves, structure = jax.tree.flatten(model)
    version = fingerprint_of(leaves, structure, {level.canvas for level in levels(image.shape, model.min_face)})
    if version is None or is_traced((leaves, image, arguments)) or inside_jit():
        return _run(_whole, version, (leaves, structure), (image, *arguments), {"job": job})
    return jax.device_put(job(model, _EagerSlots(image, model.max_faces, version), *arguments))


def cut(image: Any, origin: Any, extent: Any, shape: tuple[int, int]) -> Any:
    """`ops.resize_window`. NumPy arrays are cut by NumPy, which compiles nothing for the image's size."""
    if not all(isinstance(part, np.ndarray) for part in (image, origin, extent)):
        return ops.resize_window(image, origin, extent, shape)
    from scipy.sparse import csr_array  # slow to import, and the host path does without it

    for weights in footprints(origin, extent, shape, image.shape, np):
        product = csr_array(weights.astype(np.float32)) @ image.reshape(len(image), -1)
        image = product.reshape(len(weights), -1, 3).swapaxes(0, 1)
    return image


def _whole(model: "Model", image: jax.Array, *arguments: Any, job: Callable[..., Any]) -> Any:
    return job(model, Slots(image, model.max_faces), *arguments)


def _run(
    function: Callable[..., Any], version: str | None, flat: tuple[Any, Any], arguments: tuple, settings: dict[str, Any]
) -> Any:
    """`function` of a flattened stage or model, and further arguments.

    Compiled code is kept for a bounded number of models, and not at all for one without a `version`.
    """
    jitted = _jitted.__wrapped__ if version is None else _jitted
    return jitted(function, version, flat[1], tuple(settings.items()))(flat[0], arguments)


@functools.lru_cache(maxsize=48)
def _jitted(function: Callable[..., Any], version: str | None, structure: Any, settings: tuple) -> Callable[..., Any]:
    def run(leaves: list[Any], arguments: tuple) -> Any:
        stage = jax.tree.unflatten(structure, leaves)
        return on_any_mesh(functools.partial(function, **dict(settings)))(stage, *arguments)

    run.__name__ = function.__name__
    return jax.jit(run)
