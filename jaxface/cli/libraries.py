"""Settings for the whole process, which the command may choose and a library may not."""

import gc
import os
import re
import sys
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import platformdirs

_UNREADABLE = re.compile(r"Error reading persistent compilation cache entry for '([\w.-]+)'")


@contextmanager
def for_good() -> Iterator[None]:
    """For importing and loading. What is made here lasts, so it is never searched for garbage."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def set_up_libraries(*, own_threads: bool = False) -> None:
    import cv2
    import jax

    cv2.setNumThreads(0)  # its threads would only compete with XLA's and ours
    # Where our own threads keep the cores busy, handing each call to another thread only adds waiting.
    jax.config.update("jax_cpu_enable_async_dispatch", not own_threads)
    sys.setswitchinterval(0.0005)  # or a thread whose results are ready waits up to 5 ms for another's Python
    # Keep compiled stages between runs: in the user's cache folder, unless JAX has been given another.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxface"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    show = warnings.showwarning

    def heal_or_show(message: Warning | str, *where: Any, **more: Any) -> None:
        if not heal_cache(message):
            show(message, *where, **more)

    warnings.showwarning = heal_or_show


def heal_cache(warning: Warning | str) -> bool:
    """If JAX warns that it cannot read a cache entry, remove the torn ones, and say whether there were any.

    JAX writes an entry in place and never writes it again, so one that a kill or a full disk tore would stay so.
    The warning names only the function, which has an entry for each shape.
    """
    if not (found := _UNREADABLE.match(str(warning))):
        return False
    import jax

    healed = False
    for entry in Path(jax.config.values["jax_compilation_cache_dir"]).glob(f"{found[1]}-*-cache"):
        with suppress(OSError):
            try:
                zlib.decompress(entry.read_bytes())
            except zlib.error:  # so do whole entries if JAX has found zstd, and those are only compiled again
                entry.unlink()
                healed = True
    return healed
