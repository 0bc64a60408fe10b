"""Checks that every op has to pass, and a face to run them on."""

import re

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, PartitionSpec


def agrees(op, reference, cases, atol=1e-4):
    """`op` equals `reference` on each tuple of arguments: called plainly, under jit, and under vmap in a shard_map."""
    expected = [jax.tree.leaves(reference(*case)) for case in cases]
    cases = jax.tree.map(jnp.asarray, cases)
    jitted = jax.jit(op)
    mesh, split = jax.make_mesh((1,), ("cases",), (AxisType.Auto,), devices=jax.devices()[:1]), PartitionSpec("cases")
    sharded = jax.shard_map(jax.vmap(op), mesh=mesh, in_specs=split, out_specs=split)
    batched = jax.tree.leaves(jax.jit(sharded)(*jax.tree.map(lambda *parts: jnp.stack(parts), *cases)))
    results = [(op(*cases[0]), expected[0])]
    for index, (case, wanted) in enumerate(zip(cases, expected, strict=True)):
        results += [(jitted(*case), wanted), ([part[index] for part in batched], wanted)]
    for result, wanted in results:
        for got, want in zip(jax.tree.leaves(result), wanted, strict=True):
            assert np.shape(got) == np.shape(want)
            np.testing.assert_allclose(got, want, atol=atol, rtol=1e-5)


def is_finite(op, *arguments):
    """The value and the gradient with respect to every argument are finite."""

    def total(arguments):
        return sum(jnp.sum(part) for part in jax.tree.leaves(op(*arguments)))

    results = jax.jit(jax.value_and_grad(total))(jax.tree.map(lambda a: jnp.asarray(a, jnp.float32), arguments))
    assert all(np.isfinite(part).all() for part in jax.tree.leaves(results))


def same_faces(slots, expected, slack=1):
    """A pure model's valid slots are the host's faces in every field. The host rounds what it cuts to 8 bits."""
    found = slots[np.asarray(slots.valid)]
    assert (len(found), found.columns, list(found.outputs)) == (len(expected), expected.columns, list(expected.outputs))
    pairs = zip(jax.tree.leaves_with_path(found), jax.tree.leaves(expected), strict=True)
    for (path, ours), theirs in pairs:
        name = jax.tree_util.keystr(path)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
        atol = next(atol for pattern, atol in _TOLERANCES.items() if re.search(pattern, name))
        np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), atol=slack * atol, err_msg=name)


_TOLERANCES = {r"_deg": 0.5, r"boxes|landmarks|_[xy]'|radius": 0.3, r"scores": 0.01, "": 0.03}


def turn(degrees):
    """A clockwise turn of image points (y down), to be applied as `points @ turn.T`."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]])


def drawn_face(inner=4.0, outer=20.0):
    """An upright, symmetric 68-point face around x = 0, with these gaps between its lips."""

    def ring(x, y, width, height, count):
        angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
        return np.column_stack([x - width / 2 * np.cos(angles), y - height / 2 * np.sin(angles)])

    jaw = np.linspace(0, np.pi, 17)
    return np.vstack(
        [
            np.column_stack([-60 * np.cos(jaw), 90 * np.sin(jaw)]),
            np.column_stack([np.r_[-50:-9:10, 10:51:10], np.full(10, -20)]),
            [[0, 0], [0, 10], [0, 20], [0, 30]],
            np.column_stack([np.r_[-10:11:5], np.full(5, 36)]),
            ring(-28, 0, 22, 8, 6),
            ring(28, 0, 22, 8, 6),
            ring(0, 60, 44, outer, 12),
            ring(0, 60, 36, inner, 8),
        ]
    )
