"""Refusing to work in a forked process, where JAX would wait for ever for threads that stayed behind."""

import os

_first_user: list[int] = []


def refuse_forked_process() -> None:
    """Call it before any use of JAX."""
    if not _first_user:
        _first_user.append(os.getpid())
    if _first_user[0] != os.getpid():
        raise RuntimeError(
            "this process was forked after jaxface had been used, and JAX cannot run in it. Start workers with "
            'multiprocessing.get_context("spawn"), or give a DataLoader multiprocessing_context="spawn". '
            "For many photos, jaxface.analyze_many needs no workers."
        )
