"""Telling when a user's own stage has changed, so that code compiled for it is never used stale.

A function may read globals, closures and attributes, none of which show in a pytree. So it is traced afresh for each
call, and what it computes now is what identifies it.
"""

import functools
import hashlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxface import ops
from jaxface.stages import steps
from jaxface.stages.patch import PATCH_SIZE, Patch, Window
from jaxface.stages.protocols import Face, Fit
from jaxface.stages.pytrees import Opaque, is_traced, packed, unpacked

if TYPE_CHECKING:
    from jaxface.stages.model import Model

_KNOWN = ("jaxface", "flax", "builtins", "collections")


def fingerprint(model: "Model") -> str | None:
    """A digest of the stages that are not jaxface's: empty without any, and None if one closes over a traced value."""
    texts = [_program(*call) for call in _own_calls(model)]
    return None if None in texts else "".join(hashlib.sha256(str(text).encode()).hexdigest() for text in texts)


def _own_calls(model: "Model") -> Iterator[tuple[Any, ...]]:
    """Each stage that holds a user's code, with arguments of the right shapes."""
    if is_own(model.detector):
        yield functools.partial(_call, count=8), packed(model.detector), _floats(256, 256, 3)
        if (verifier := getattr(model.detector, "verifier", None)) is not None:
            yield _call, packed(verifier), _floats(verifier.size, verifier.size, 3), _floats()
    refiners, heads = (
        [name for name, stage in part.items() if is_own(stage)] for part in (model.refiners, model.heads)
    )
    if refiners or heads:
        leaves, structure = jax.tree.flatten(model.face_stages)
        patch, fit, faces = _arguments(structure, tuple(_floats(*np.shape(leaf), like=leaf) for leaf in leaves))
        yield from ((_call, packed(model.refiners[name]), patch, fit) for name in refiners)
        yield from ((_call, packed(model.heads[name]), faces[name]) for name in heads)


def is_own(stage: Any) -> bool:
    """Whether a stage holds code that is not jaxface's."""
    return _holds_own_code(jax.tree.structure(packed(stage)))


@functools.lru_cache(maxsize=256)
def _holds_own_code(structure: Any) -> bool:
    if (node := structure.node_data()) is None:
        return False
    if node[0] is Opaque or node[0].__module__.partition(".")[0] not in _KNOWN:
        return True
    return any(map(_holds_own_code.__wrapped__, structure.children()))


@functools.lru_cache(maxsize=16)
def _arguments(structure: Any, leaves: tuple[Any, ...]) -> tuple[Patch, Fit, dict[str, Face]]:
    """The shapes of what the refiners and each head are given."""

    def run(leaves: Any, pixels: jax.Array, window: Window, view: ops.View) -> Any:
        stages, patch = jax.tree.unflatten(structure, leaves), Patch.of(pixels)
        measured, faces, before = steps.measure(stages, pixels, window, view, view.side), {}, {}
        for name, outputs in measured.outputs.items():
            faces[name] = Face(
                measured.landmarks, measured.landmark_confidence, view, measured.extras, before, (patch, window)
            )
            before = {**before, **outputs}
        return patch, Fit.at(view)._replace(face_logits=(view.side,), extras=measured.extras), faces

    square = _floats(2), _floats(), _floats(2)
    return jax.eval_shape(run, leaves, _floats(PATCH_SIZE, PATCH_SIZE, 3), Window(*square), ops.View(*square))


def _program(call: Callable[..., Any], *arguments: Any) -> str | None:
    # JAX keeps a function's trace for as long as the function lives, so each use here makes a new one.
    shapes = jax.tree.map(lambda leaf: _floats(*np.shape(leaf), like=leaf), arguments)
    if is_traced(jax.make_jaxpr(lambda *parts: call(*parts))(*shapes).consts):
        return None
    lowered = jax.jit(lambda *parts: call(*parts)).lower(*shapes)
    declared = [getattr(unpacked(arguments[0]), name, "") for name in ("columns", "smoothing")]
    return f"{lowered.as_text()} {lowered.out_tree} {declared}"


def _call(stage: Any, *arguments: Any, **settings: Any) -> Any:
    return unpacked(stage)(*arguments, **settings)


def _floats(*shape: int, like: Any = np.float32) -> Any:
    return jax.ShapeDtypeStruct(shape, jax.dtypes.result_type(like))
