"""A pytest plugin, loaded before jaxface: annotated shapes are checked, and rank promotion is an error."""

import gc
import os

os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"  # for the processes that tests start, too

import jax
import jaxtyping
import numpy as np
import pytest

gc.set_threshold(20_000)  # tracing makes many objects and little garbage
jax.config.update("jax_numpy_rank_promotion", "raise")
jaxtyping.Array = jax.Array | np.ndarray | np.number | np.bool_  # the shape counts, not the library
jaxtyping.install_import_hook("jaxface.ops", "beartype.beartype")


@pytest.fixture
def unchecked():
    """For a test of the message that users get for a wrong shape."""
    jaxtyping.config.update("jaxtyping_disable", True)
    yield
    jaxtyping.config.update("jaxtyping_disable", False)
