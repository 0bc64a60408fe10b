"""Settings for the whole process, which the command may choose and a library may not."""

import os

import platformdirs


def set_up_libraries(*, own_threads: bool = False) -> None:
    import cv2
    import jax

    cv2.setNumThreads(0)  # its threads would only compete with XLA's and ours
    # Where our own threads keep the cores busy, handing each call to another thread only adds waiting.
    jax.config.update("jax_cpu_enable_async_dispatch", not own_threads)
    # Keep compiled stages between runs: in the user's cache folder, unless JAX has been given another.
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxface"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
