"""Stages as pytrees: what is weight and what is setting, and running them on any mesh."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast, dataclass_transform

import jax
import jax.numpy as jnp
from flax import nnx
from jax.core import Tracer

T = TypeVar("T")

STATIC = {"static": True}
"""The metadata of a field that holds a setting: `dataclasses.field(metadata=STATIC)`."""


@jax.tree_util.register_static
class Opaque:
    """Carries a callable that is no pytree, such as a user's function, as part of a tree's structure."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Opaque) and other.content is self.content

    def __hash__(self) -> int:
        return id(self.content)


def packed(value: Any) -> Any:
    """`value` as a pytree of arrays. JAX would sort a dict's keys, and take a function for an array."""
    if isinstance(value, dict):
        return OrderedDict((name, packed(part)) for name, part in value.items())
    return Opaque(value) if callable(value) and jax.tree_util.all_leaves([value]) else value


def unpacked(value: Any) -> Any:
    if isinstance(value, OrderedDict):
        return {name: unpacked(part) for name, part in value.items()}
    return value.content if isinstance(value, Opaque) else value


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def pytree(kind: type[T]) -> type[T]:
    """A frozen dataclass that JAX can transform. Fields may also hold functions, and dicts keep their order."""
    kind = dataclasses.dataclass(frozen=True, eq=False, repr="__repr__" not in vars(kind))(kind)
    fields = dataclasses.fields(cast(Any, kind))
    settings = [field.name for field in fields if field.metadata.get("static")]
    parts = [field.name for field in fields if field.name not in settings]
    keys = [jax.tree_util.GetAttrKey(name) for name in parts]

    def flatten(node: Any) -> tuple[list[Any], tuple[Any, ...]]:
        return [packed(getattr(node, name)) for name in parts], tuple(getattr(node, name) for name in settings)

    def flatten_with_keys(node: Any) -> tuple[list[Any], tuple[Any, ...]]:
        children, static = flatten(node)
        return list(zip(keys, children, strict=True)), static

    def unflatten(static: Any, children: Any) -> Any:
        node = object.__new__(kind)  # JAX puts anything into a tree, so no check may run
        vars(node).update(zip([*settings, *parts], [*static, *map(unpacked, children)], strict=True))
        return node

    jax.tree_util.register_pytree_with_keys(kind, flatten_with_keys, unflatten, flatten)
    return kind


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, Tracer) for leaf in jax.tree.leaves(tree))


def inside_jit() -> bool:
    """Whether a caller's `jit` is tracing, even if no argument shows it."""
    return is_traced(_probe())


_probe = jax.jit(lambda: 0)


def trainable(stage: T) -> tuple[dict[str, jax.Array], Callable[[Mapping[str, Any]], T]]:
    """A stage's weights by name, and a function that builds the stage again from such weights.

    Batch statistics and frozen layers are left out, so no optimiser touches them. A whole `Model` works too.

    >>> weights, rebuild = jaxface.trainable(model.refiners["lips"])
    >>> halved = rebuild(jax.tree.map(lambda weight: weight / 2, weights))
    >>> changed = model.with_refiner("lips", halved)
    """
    pairs, structure = jax.tree.flatten_with_path(stage, is_leaf=lambda node: isinstance(node, nnx.Variable))
    leaves = {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in pairs}
    start = {name: jax.tree.leaves(leaf)[0] for name, leaf in leaves.items() if _is_weight(leaf)}

    def rebuild(weights: Mapping[str, Any]) -> T:
        if weights.keys() != start.keys():
            raise ValueError(f"these are another stage's weights: they differ in {min(weights.keys() ^ start.keys())}")
        filled = [jax.tree.map(lambda old, name=name: weights.get(name, old), leaf) for name, leaf in leaves.items()]
        return jax.tree.unflatten(structure, filled)

    return dict(start), rebuild


def _is_weight(leaf: Any) -> bool:
    if isinstance(leaf, nnx.Variable):
        return isinstance(leaf, nnx.Param)
    return jnp.issubdtype(jnp.result_type(leaf), jnp.floating)
