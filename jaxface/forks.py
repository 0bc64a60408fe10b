"""Refusing to work in a forked process, where JAX would wait for ever for threads that stayed behind."""

import os
import sys

_jax_had_started, _forked_from_jax = False, False


def refuse_forked_process() -> None:
    """Call it before any use of JAX."""
    if _forked_from_jax:
        raise RuntimeError(
            "this process was forked after JAX had started, and JAX cannot run in it. Start workers with "
            'multiprocessing.get_context("spawn"), or give a DataLoader multiprocessing_context="spawn". '
            "For many photos, jaxface.analyze_many needs no workers."
        )


def _before_fork() -> None:
    global _jax_had_started
    bridge = sys.modules.get("jax._src.xla_bridge")  # JAX has no public way to ask without starting
    _jax_had_started = bool(getattr(bridge, "_backends", None))


def _in_child() -> None:
    global _forked_from_jax
    _forked_from_jax = _jax_had_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
