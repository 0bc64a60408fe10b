"""Single operations beside a peer's. Each is timed only after both have given the same result."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from scipy.spatial.transform import Rotation

from jaxface import load, ops
from jaxface.models.backbones.base import timm_variables
from jaxface.models.backbones.resnet import resnet18
from suite.peers import run_operation
from suite.races.race import Race, Setting
from suite.timing import Compiled, Work, burst

Peer = Callable[..., list[np.ndarray]]
"""From the name of an operation in `peers/operations.py` and its inputs to its outputs."""


class Duel(NamedTuple):
    peer: str
    ours: Work
    theirs: tuple[str, dict[str, Any]]


def _race(checked: Callable[[Peer, int], Duel], batch: int, setting: Setting) -> Race:
    with jax.default_matmul_precision("highest"):  # as the peers compute, on a GPU too
        duel = checked(partial(run_operation, setting.peers), batch := 8 if setting.quick else batch)
        (call := Compiled(duel.ours))()
    ours = {"jaxface": partial(burst, call, 0 if setting.quick else 1.5)}
    return Race(batch, ours, {duel.peer: setting.peer(*duel.theirs, runs=7)}, once=True)


def _work(function: Callable[..., Any], *arguments: Any) -> Work:
    return Work(jax.jit(function), jax.device_put(arguments))


def _agree(ours: Any, theirs: list[np.ndarray], tolerance: float) -> None:
    for a, b in zip(jax.tree.leaves(ours), theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max())


def _lbp(peer: Peer, batch: int) -> Duel:
    """scikit-image samples a circle: radius 1 passes through four of our neighbours, and root 2 through the rest."""
    images = np.random.default_rng(0).integers(0, 256, (batch, 48, 48), np.uint8)
    work = _work(jax.vmap(ops.lbp), images)
    ours = np.asarray(work.function(images))[:64, 1:-1, 1:-1]
    for radius, bits in ((1, 0b01010101), (2**0.5, 0b10101010)):
        theirs = peer("lbp", {"images": images[:64], "radius": radius})[0].astype(np.uint8)[:, 1:-1, 1:-1]
        np.testing.assert_array_equal(ours & bits, (theirs << 4 | theirs >> 4) & bits)  # its first bit is our fifth
    return Duel("scikit-image", work, ("lbp", {"images": images, "radius": 1}))


def _pose(peer: Peer, batch: int) -> Duel:
    """The camera is so far away that its perspective is nearly our parallel projection."""
    rng, flip = np.random.default_rng(0), np.array([1, -1, -1])
    model = np.asarray(load().networks.pose.mean[...], float)[np.array(ops.SEVEN)]
    model -= model.mean(axis=0)
    turns = jax.vmap(ops.pose_to_rotation)(ops.Pose(*rng.uniform(-1, 1, (3, batch)) * [[50], [25], [25]]))
    points = 10 * np.einsum("bij,nj->bni", turns, model)[..., :2] * flip[:2] + rng.normal(0, 0.5, (batch, 7, 2))
    work = _work(jax.vmap(ops.fit_pose, (0, None)), points.astype(np.float32), model.astype(np.float32))
    inputs = {"points": np.ascontiguousarray(points), "model": model * flip, "camera": np.diag([1e4, 1e4, 1])}
    theirs = Rotation.from_rotvec(peer("solve_pnp", inputs)[0][..., 0]).as_matrix() * np.outer(flip, flip)
    apart = jax.vmap(ops.pose_error_deg)(work.function(*work.arguments), jax.vmap(ops.rotation_to_pose)(theirs))
    np.testing.assert_array_less(np.percentile(apart, 99), 0.5)
    return Duel("OpenCV", work, ("solve_pnp", inputs))


def _capsules(peer: Peer, batch: int, *, gradient: bool) -> Duel:
    rng, layer = np.random.default_rng(0), jax.vmap(ops.capsule_layer, (0, None))
    capsules, weights = (0.2 * rng.standard_normal(s, np.float32) for s in ((batch, 8, 1024), (8, 16, 8, 1024)))
    work = _work(jax.grad(lambda *both: jnp.sum(layer(*both) ** 2), (0, 1)) if gradient else layer, capsules, weights)
    theirs = "capsule_layer", {"capsules": capsules, "weights": weights, "gradient": gradient}
    _agree(work.function(*work.arguments), peer(*theirs), 1e-3)
    return Duel("PyTorch", work, theirs)


def _training_step(peer: Peer, batch: int) -> Duel:
    network, images = resnet18(nnx.Rngs(0)), np.random.default_rng(0).random((batch, 64, 64, 3), np.float32)
    weights = {name: np.asarray(variable[...]) for name, variable in timm_variables(network).items()}
    inputs = {name: w.transpose(3, 2, 0, 1).copy() if w.ndim == 4 else w for name, w in weights.items()}
    inputs["images"] = (images - np.float32(network.colours[0])) / np.float32(network.colours[1])
    graph, *state = nnx.split(network, nnx.Param, ...)

    def loss(params: Any, stats: Any, images: jax.Array) -> tuple[jax.Array, Any]:
        model = nnx.merge(graph, params, stats)
        return jnp.mean(model(images) ** 2), nnx.to_pure_dict(nnx.state(model, nnx.Not(nnx.Param)))

    def step(state: Any, images: jax.Array) -> Any:
        (value, stats), grads = jax.value_and_grad(loss, has_aux=True)(*state, images)
        params = jax.tree.map(lambda weight, slope: weight - 1e-3 * slope, state[0], grads)
        return (params, stats), (value, grads["stages"][0]["layers"][0]["kernel"])

    step, images = jax.jit(step, donate_argnums=0), jax.device_put(images)
    state, results = step(tuple(map(nnx.to_pure_dict, state)), images)
    _agree(results, peer("resnet18_step", inputs), 0.05)  # rounding flips a few ReLUs
    return Duel("PyTorch", Work(step, (state, images), carries=True), ("resnet18_step", inputs))


def rivals(setting: Setting) -> dict[str, Callable[[Setting], Race]]:
    duels = {
        "lbp": (_lbp, 4096),
        "fit_pose": (_pose, 10_000),
        "capsule_layer": (partial(_capsules, gradient=False), 128),
        "capsule_layer-gradient": (partial(_capsules, gradient=True), 128),
        "resnet18-step": (_training_step, 32),
    }
    return {f"rival/{name}": partial(_race, *duel) for name, duel in duels.items() if setting.peers}
