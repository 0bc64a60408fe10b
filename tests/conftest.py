import os
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.models.backbones import weights_file


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def optimized():
    """For a test that runs its code for longer than it compiles it. CI compiles the others without optimisation."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


@pytest.fixture(scope="session")
def photo():
    return np.asarray(Image.open(SAMPLE_PHOTO))


@pytest.fixture(scope="session")
def clean(photo):
    """The faces of the bundled photo."""
    return jaxface.analyze(photo)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("JAXFACE_DATA"):
        pytest.skip("JAXFACE_DATA does not name a folder of data sets")
    return Path(os.environ["JAXFACE_DATA"])


@pytest.fixture(scope="session")
def imagenet():
    """Gives a backbone's weights file from the hub. With JAXFACE_HUB set, ResNet-18 must be there."""

    def download(name):
        try:
            return weights_file(f"timm/{name}.{'a1' if name.startswith('resnet') else 'tv'}_in1k")
        except ValueError as error:
            if os.environ.get("JAXFACE_HUB") and name == "resnet18":
                raise
            pytest.skip(str(error))

    return download
