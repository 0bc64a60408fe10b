"""Running on arrays that are sharded over any kind of mesh."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import jax
from jax.sharding import PartitionSpec

F = TypeVar("F", bound=Callable[..., Any])


def on_any_mesh(function: F) -> F:
    """For a function of one example: leave a mesh's Explicit axes to the compiler while it runs.

    Explicit axes ask for a sharding at each reshape and look-up. Under `vmap` the batch keeps its sharding.
    """

    @functools.wraps(function)
    def run(*arguments: Any, **keywords: Any) -> Any:
        leaves, structure = jax.tree.flatten((arguments, keywords))
        arrays = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
        meshes = [jax.sharding.get_abstract_mesh(), *(jax.typeof(array).sharding.mesh for array in arrays.values())]
        if (mesh := next((mesh for mesh in meshes if mesh.explicit_axes), None)) is None:
            return function(*arguments, **keywords)

        def call(arrays: dict[int, jax.Array]) -> Any:
            arguments, keywords = jax.tree.unflatten(structure, [arrays.get(*pair) for pair in enumerate(leaves)])
            return function(*arguments, **keywords)

        with jax.sharding.use_abstract_mesh(mesh):
            return jax.sharding.auto_axes(call, axes=mesh.explicit_axes, out_sharding=PartitionSpec())(arrays)

    return cast(F, run)
