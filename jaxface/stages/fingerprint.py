"""Telling when a user's own stage has changed, so that code compiled for it is never used stale.

A function may read globals, closures and attributes, none of which show in a pytree. So it is traced afresh for each
call, and what it computes now is what identifies it.
"""

import functools
import hashlib
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, cast

import jax
import numpy as np

from jaxface import ops
from jaxface.stages import steps
from jaxface.stages.patch import PATCH_SIZE, Patch, Window
from jaxface.stages.protocols import Face, Fit
from jaxface.stages.pytrees import Opaque, is_traced, packed, unpacked

if TYPE_CHECKING:
    from jaxface.stages.model import Model


def fingerprint(model: "Model", canvases: Collection[tuple[int, int]] = ()) -> str | None:
    """A digest of the stages that are not jaxface's: empty without any, and None if one closes over a traced value.

    A detector may do something else on each of the `canvases`, so without any it is left out.
    """
    return fingerprint_of(*jax.tree.flatten(model), canvases)


def fingerprint_of(leaves: Sequence[Any], structure: Any, canvases: Collection[tuple[int, int]] = ()) -> str | None:
    """`fingerprint` of a flattened model, since flattening one takes as long as measuring a face."""
    if not _holds_own_code(structure):
        return ""
    key = structure, tuple((np.shape(leaf), jax.dtypes.result_type(leaf)) for leaf in leaves), tuple(sorted(canvases))
    try:
        texts = [_program(*call) for call in _own_calls(*key)]
    except (TypeError, ValueError, KeyError):  # an earlier stage may give other shapes than when they were last found
        _own_calls.cache_clear()
        _arguments.cache_clear()
        texts = [_program(*call) for call in _own_calls(*key)]
    return None if None in texts else "".join(hashlib.sha256(str(text).encode()).hexdigest() for text in texts)


@functools.lru_cache(maxsize=16)
def _own_calls(structure: Any, kinds: tuple[Any, ...], canvases: tuple[tuple[int, int], ...]) -> list[tuple[Any, ...]]:
    """Each stage that holds a user's code, with arguments of the right shapes."""
    model, calls = jax.tree.unflatten(structure, [jax.ShapeDtypeStruct(*kind) for kind in kinds]), []
    for canvas in canvases if is_own(model.detector) else ():
        calls.append((functools.partial(_call, count=8), packed(model.detector), _floats(*canvas, 3)))
    if is_own(verifier := cast(Any, getattr(model.detector, "verifier", None))):
        calls.append((_call, packed(verifier), _floats(verifier.size, verifier.size, 3), _floats()))
    refiners, heads = (
        [name for name, stage in part.items() if is_own(stage)] for part in (model.refiners, model.heads)
    )
    if refiners or heads:
        leaves, structure = jax.tree.flatten(model.face_stages)
        patch, fit, faces = _arguments(structure, tuple(leaves))
        calls += [(_call, packed(model.refiners[name]), patch, fit) for name in refiners]
        calls += [(_call, packed(model.heads[name]), faces[name]) for name in heads]
    return calls


def is_own(stage: Any) -> bool:
    """Whether a stage holds code that is not jaxface's."""
    return _holds_own_code(jax.tree.structure(packed(stage)))


@functools.lru_cache(maxsize=256)
def _holds_own_code(structure: Any, in_network: bool = False) -> bool:
    """Flax's layers can hold any function, so they count as ours only inside one of our networks."""
    if (node := structure.node_data()) is None:
        return False
    module, known = node[0].__module__, ("jaxface", "builtins", "collections", *["flax"] * in_network)
    if node[0] is Opaque or module.partition(".")[0] not in known:
        return True
    in_network |= module.startswith("jaxface.models.")
    return any(_holds_own_code.__wrapped__(child, in_network) for child in structure.children())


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
    if is_traced((traced := jax.make_jaxpr(lambda *parts: call(*parts))(*shapes)).consts):
        return None
    lowered = jax.jit(lambda *parts: call(*parts)).lower(*shapes)
    text, declared = lowered.as_text(), [getattr(unpacked(arguments[0]), name, "") for name in ("columns", "smoothing")]
    # A callback is only a number in the program; the jaxpr names its function.
    return f"{text} {lowered.out_tree} {declared} {traced if 'callback' in text else ''}"


def _call(stage: Any, *arguments: Any, **settings: Any) -> Any:
    return unpacked(stage)(*arguments, **settings)


def _floats(*shape: int, like: Any = np.float32) -> Any:
    return jax.ShapeDtypeStruct(shape, jax.dtypes.result_type(like))
