import warnings

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from jaxface.cli.libraries import set_up_libraries
from jaxface.runtime.code_cache import compile_cached


@pytest.fixture
def folder(tmp_path):
    set_up_libraries()
    before = jax.config.values["jax_compilation_cache_dir"]
    jax.config.update("jax_compilation_cache_dir", str(tmp_path))
    compilation_cache.reset_cache()
    yield tmp_path
    jax.config.update("jax_compilation_cache_dir", before)
    compilation_cache.reset_cache()


def test_torn_entries_are_written_again_without_a_warning(folder):
    def negate(x):
        return -x

    def run():
        assert compile_cached(negate, "negate", jax.devices()[0], np.ones(2))(np.ones(2))[0] == -1
        return {path: path.stat().st_size for name in ("jit_call-*", "jaxface-*") for path in folder.glob(name)}

    whole = run()
    assert sorted(path.name[-6:] for path in whole) == ["-cache", "owered"]
    for path in whole:
        path.write_bytes(path.read_bytes()[:100])
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        set_up_libraries()
        healed = run()
    assert not shown
    assert healed.keys() == whole.keys()
    assert min(healed.values()) > 100
