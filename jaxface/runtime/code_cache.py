"""Keeping compiled stages between runs.

JAX's own cache saves compiling, but to find an entry it first traces and lowers the function, which takes
longer than analysing hundreds of photos. So the lowered program is kept too, in the same folder. Only models
read from files are kept so: one in memory may hold code or edits that no key here could tell.
"""

import functools
import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import flax
import jax
from jax import export

from jaxface import ops
from jaxface.models.blendshapes import RestingFace
from jaxface.stages.patch import Window
from jaxface.stages.steps import Candidates, Measurement

_PACKAGE = Path(__file__).parent.parent
_DIGEST_BYTES = 32
_OLD_EMITTERS: dict[str, Any] = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 4}
_CPU_OPTIONS = _OLD_EMITTERS if jax.__version_info__ < (0, 11) else {}
"""XLA's older code generator, where there still is one, compiles a third sooner, and its code is as fast."""

for _kind in (ops.View, Candidates, Window, Measurement, RestingFace):  # what the steps take and give
    export.register_namedtuple_serialization(_kind, serialized_name=f"jaxface.{_kind.__name__}")


def compile_cached(
    function: Callable[..., Any],
    identity: str | None,
    device: Any,
    *arguments: Any,
    then: Callable[[Any], Any] = lambda results: results,
) -> Callable[..., Any]:
    """Compile a function from arrays to arrays, and `then` after it.

    The function is kept if it has an `identity`: all that it closes over.
    """
    kept = _kept(function, identity, device.platform, arguments)
    whole = functools.wraps(kept)(lambda *given: then(kept(*given)))
    return jax.jit(whole).lower(*arguments).compile(_CPU_OPTIONS if device.platform == "cpu" else {})


def _kept(function: Callable[..., Any], identity: str | None, platform: str, arguments: tuple) -> Callable[..., Any]:
    config = jax.config.values
    folder = config["jax_compilation_cache_dir"]
    if identity is None or not folder or "://" in folder or not config["jax_enable_compilation_cache"]:
        return function
    kinds = [(leaf.shape, str(leaf.dtype)) for leaf in jax.tree.leaves(arguments)]
    settings = platform, config["jax_enable_x64"], config["jax_default_matmul_precision"]
    key = hashlib.sha256(repr((_CODE_VERSION, settings, identity, kinds)).encode()).hexdigest()
    path = Path(folder) / f"jaxface-{function.__name__}-{key}.lowered"
    program = _read(path)
    if program is None:
        platforms = ["cpu"] if platform == "cpu" else None  # the default is the accelerator, if there is one
        program = export.export(jax.jit(function), platforms=platforms)(*arguments).serialize()
        _write(path, program)
    return export.deserialize(program).call


def _code_version() -> tuple[str, str, str]:
    digest = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest(), jax.__version__, flax.__version__


_CODE_VERSION = _code_version()
"""Taken at import, since the files may be upgraded under a program that goes on running the old code."""


def _read(path: Path) -> bytearray | None:
    with suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            return bytearray(stored[_DIGEST_BYTES:])
    return None


def _write(path: Path, program: bytearray) -> None:
    """A cache that cannot be written only costs time, and a torn entry fails its digest."""
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(hashlib.sha256(program).digest() + program)
