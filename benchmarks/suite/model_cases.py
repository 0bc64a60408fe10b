"""Every model, forward and as a training step, and the pipeline. Their input is on the device already."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jax.sharding import Mesh

import jaxface
from jaxface import ops
from jaxface.cli import SAMPLE_PHOTO
from jaxface.data.ferplus import CLASSES
from jaxface.io.photos import read_photo
from jaxface.models.backbone_net import BackboneConfig, BackboneNet
from jaxface.models.backbones import BACKBONES
from jaxface.models.capsule_nets import CapsuleConfig, CapsuleNet
from jaxface.models.ferns import FernCascade, FernConfig, FernJudge, Inspection, JudgeConfig
from jaxface.models.mouth import MouthClassifier, MouthConfig
from jaxface.models.parallel_alexnet import AlexNetConfig, ParallelAlexNet
from jaxface.models.tree import TreeClassifier
from jaxface.runtime.cutting import cut_patch
from jaxface.runtime.loading import load_personal_shape
from jaxface.stages.steps import measure
from jaxface.training.loop import prepare
from jaxface.training.task import Placement, TrainConfig
from suite.timing import Case, Work, placed


class Network(NamedTuple):
    build: Callable[[], Any]
    shape: tuple[int, ...]
    """Of one input."""
    batch: int
    call: Callable[[Any, jax.Array], Any] = lambda model, batch: model(batch)
    by_gradient: bool = True
    """Otherwise it is fitted in closed form, and has no training step."""


def _new(kind: Any, config: Any) -> Callable[[], Any]:
    return lambda: kind(config, rngs=nnx.Rngs(0))


def _each(model: Any, batch: jax.Array) -> Any:
    return jax.vmap(model)(batch)


def _blendshapes(model: Any, batch: jax.Array) -> jax.Array:
    def one(shape: jax.Array) -> jax.Array:
        pose = ops.Pose(*shape[:3, 0])
        return model(model.offsets(shape, pose), pose)

    return jax.vmap(one)(batch)


def _read(reader: Any, batch: jax.Array) -> jax.Array:
    return jax.vmap(
        lambda shape: reader(shape[:8, 0], reader.evidence(shape, jnp.resize(shape, reader.config.features)))
    )(batch)


def _shipped(path: str, model: str = "fast") -> Callable[[], Any]:
    return lambda: attrgetter(path)(jaxface.load(model).networks)


NETWORKS = {
    "detector": Network(_shipped("detector"), (160, 160, 3), 32),
    "detector-large": Network(_shipped("detector", "accurate"), (160, 160, 3), 8),
    "verifier": Network(_shipped("verifier", "accurate"), (64, 64, 3), 16),
    "landmarks-coarse": Network(_shipped("coarse"), (64, 64, 3), 32),
    "landmarks-fine": Network(_shipped("fine"), (96, 96, 3), 32),
    "landmarks-lips": Network(_shipped("lips"), (64, 64, 3), 32),
    "landmarks-large": Network(_shipped("large", "accurate"), (112, 112, 3), 16),
    "landmarks-eyes": Network(_shipped("brows", "accurate"), (64, 64, 3), 32),
    "eye-reader": Network(_shipped("lids"), (48, 48, 1), 64),
    "pose": Network(_shipped("pose"), (68, 2), 64, _each),
    "pose-large": Network(_shipped("pose", "accurate"), (68, 2), 64, _each),
    "expression": Network(_shipped("expression"), (48, 48), 64),
    "expression-large": Network(_shipped("expression.large", "accurate"), (48, 48), 16),
    "expression-reader": Network(
        lambda: cast(Any, jaxface.load().heads["expression"]).reader, (68, 2), 64, _read, by_gradient=False
    ),
    "mouth-visibility": Network(_shipped("visibility"), (32, 32, 3), 64),
    "blendshapes": Network(_shipped("blendshapes"), (68, 2), 64, _blendshapes, by_gradient=False),
    "personal-shape": Network(load_personal_shape, (68, 2), 1024, _each, by_gradient=False),
    "ferns": Network(
        _new(FernCascade, FernConfig()),
        (128, 128),
        64,
        lambda model, batch: jax.vmap(model, (0, None))(batch, jnp.array([16, 16, 112, 112])),
        by_gradient=False,
    ),
    "fern-judge": Network(
        _new(FernJudge, JudgeConfig(FernConfig.pixels)),
        (FernConfig.pixels,),
        64,
        lambda model, batch: jax.vmap(model)(Inspection(batch, batch[:, 0])),
        by_gradient=False,
    ),
    "mouth-classifier": Network(_new(MouthClassifier, MouthConfig()), (16, 32, 3), 64),
    "parallel-alexnet": Network(_new(ParallelAlexNet, AlexNetConfig()), (44, 44, 3), 64),
    "capsnet": Network(_new(CapsuleNet, CapsuleConfig(CLASSES, lbp=False)), (48, 48), 32),
    "lbp-capsnet": Network(_new(CapsuleNet, CapsuleConfig(CLASSES)), (48, 48), 32),
    "resnet-capsnet": Network(_new(CapsuleNet, CapsuleConfig(CLASSES, resnet=True)), (48, 48), 16),
    "tree": Network(
        lambda: TreeClassifier(_shipped("expression")(), np.ones((8, 100)), rngs=nnx.Rngs(0)), (48, 48), 64
    ),
    **{
        name: Network(_new(BackboneNet, BackboneConfig(CLASSES, name, side := kind.crop_size)), (side, side, 3), 8)
        for name, kind in BACKBONES.items()
    },
}


def model_cases() -> Iterator[Case]:
    for name, network in NETWORKS.items():
        yield Case("forward", name, partial(_forward, network), (1, network.batch))
        if network.by_gradient:
            yield Case("training", name, partial(_training, network), (2, network.batch))
    for name in ("fast", "accurate"):
        yield Case("pipeline", f"face-{name}", partial(_faces, name), (1, 16))
        yield Case("pipeline", f"measure-{name}", partial(_boxes, name), (1, 16))
        yield Case("pipeline", f"photo-{name}", partial(_photos, name), (1, 8))


@lru_cache(maxsize=1)
def _built(network: Network) -> Any:
    """Drawing a large network's random weights takes longer than measuring one of its rows."""
    return jax.device_get(network.build())


def _copy_of(network: Network) -> Any:
    return jax.tree.map(jnp.array, _built(network))


def _inputs(network: Network, batch: int, mesh: Mesh) -> jax.Array:
    return placed(np.random.default_rng(0).random((batch, *network.shape), np.float32), mesh, split=True)


def _inference(function: Callable[[Any, Any], Any], weights: Any, inputs: Any, dtype: str, mesh: Mesh) -> Work:
    """bfloat16 is mixed precision, as in training."""
    for part in jax.tree.leaves(weights, lambda part: isinstance(part, nnx.Module)):
        part.eval()
        part.set_attributes(compute_dtype=jnp.dtype(dtype), raise_if_not_found=False)
    leaves, structure = jax.tree.flatten(weights)  # once, since it takes longer than a small network does
    run = jax.jit(lambda leaves, inputs: function(jax.tree.unflatten(structure, leaves), inputs))
    return Work(run, (placed(leaves, mesh, split=False), placed(inputs, mesh, split=True)))


def _forward(network: Network, batch: int, dtype: str, mesh: Mesh) -> Work:
    return _inference(network.call, _copy_of(network), _inputs(network, batch, mesh), dtype, mesh)


def _training(network: Network, batch: int, dtype: str, mesh: Mesh) -> Work:
    """The training loop's own step and default optimiser, with the outputs' mean square as the loss."""

    def loss(model: Any, inputs: jax.Array) -> dict[str, jax.Array]:
        return {"square": sum(jnp.mean(part**2) for part in jax.tree.leaves(network.call(model, inputs)))}

    config, placement = TrainConfig(1000, batch, learning_rate=1e-5), Placement(mixed_precision=dtype == "bfloat16")
    step, state, _ = prepare(_copy_of(network), loss, config, placement, mesh)
    return Work(step, (state, _inputs(network, batch, mesh)), carries=True)


def _repeated(example: Any, batch: int) -> Any:
    return jax.tree.map(lambda leaf: np.repeat(np.asarray(leaf)[None], batch, axis=0), example)


def _faces(name: Any, batch: int, dtype: str, mesh: Mesh) -> Work:
    """Landmarks, pose and expression from a face's patch."""
    patch = cut_patch(read_photo(SAMPLE_PHOTO), ops.View(np.float32([224, 128]), np.float32(90), np.float32([0, 1])))

    def run(stages: Any, patches: Any) -> Any:
        return jax.vmap(lambda pixels, *rest: measure(stages, pixels / 255, *rest))(*patches)

    return _inference(run, jaxface.load(name).face_stages, _repeated((*patch, np.float32(1)), batch), dtype, mesh)


def _boxes(name: Any, batch: int, dtype: str, mesh: Mesh) -> Work:
    """`Model.measure` on an image of 256x256, with one box."""

    def run(model: Any, examples: Any) -> Any:
        return jax.vmap(model.measure)(*examples)

    example = read_photo(SAMPLE_PHOTO)[:256, 96:352], np.float32([[84, 68, 175, 178]])
    return _inference(run, jaxface.load(name), _repeated(example, batch), dtype, mesh)


def _photos(name: Any, batch: int, dtype: str, mesh: Mesh) -> Work:
    """The whole model on a 450x450 photo, with one slot."""
    photos = _repeated(read_photo(SAMPLE_PHOTO)[:450, :450], batch)
    return _inference(_each, jaxface.load(name, max_faces=1), photos, dtype, mesh)
