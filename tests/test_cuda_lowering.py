"""What can be checked of a GPU without one: the programs lower for CUDA, and nothing in them calls the host."""

import re

import jax
import numpy as np
import pytest

import jaxface
from jaxface.training.loop import prepare
from jaxface.training.sharding import make_mesh
from jaxface.training.task import Placement, TrainConfig
from jaxface.training.tasks.landmarks.task import JITTERS, LandmarkTask


def host_calls(function, *arguments):
    text = function.trace(*arguments).lower(lowering_platforms=("cuda",)).as_text()
    assert "stablehlo.convolution" in text
    return re.findall(r"custom_call @(\w*(?:callback|lapack)\w*)|stablehlo\.(send|recv|infeed|outfeed)\b", text)


@pytest.mark.parametrize("name", ["fast", "accurate"])
def test_the_pipeline(name):
    run = jax.jit(lambda model, images: jax.vmap(model)(images))
    assert not host_calls(run, jaxface.load(name, max_faces=2), np.zeros((2, 200, 200, 3), np.uint8))


def test_the_training_step():
    stage, mesh = jaxface.load().networks.coarse, make_mesh(jax.devices()[:1])
    task = LandmarkTask(stage.config, JITTERS["coarse"], [], {})
    step, state, _ = prepare(stage, task.loss, TrainConfig(10, 4), Placement(mixed_precision=True), mesh)
    shapes = {"image": (64, 64, 3), "shape": (68, 2), "weights": (68,), "five": (5, 2), "has_five": (), "is_face": ()}
    assert not host_calls(step, state, {name: np.zeros((4, *shape), np.float32) for name, shape in shapes.items()})
