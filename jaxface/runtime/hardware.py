"""The devices that the host's work runs on, and how large its batches are there."""

from typing import Any, NamedTuple

import cv2
import jax

_MOST_WORKERS = 16
"""Each holds a few photos, and more would only wait for Python's interpreter lock."""


class Hardware(NamedTuple):
    devices: tuple[Any, ...]
    """Whole batches go to each in turn."""
    workers: int
    """The threads that decode photos, and as many that cut them and wait for the devices."""
    faces: int
    canvas_pixels: int
    """In one batch of the detector."""
    photos: int
    photo_bytes: int
    """Photos are analysed together until there are that many, or they fill this."""
    pads: bool
    """Whether several examples that are left over make one more batch, rather than going one by one."""

    @classmethod
    def of(cls, devices: tuple[Any, ...], cores: int) -> "Hardware":
        """On a CPU a batch should stay in the cache, and each example costs time. On an accelerator each call does."""
        workers = min(max(cores, len(devices) + 1), _MOST_WORKERS)
        if devices[0].platform == "cpu":
            return cls(devices, workers, 4, 450_000, 16, 32_000_000, pads=False)
        return cls(devices, workers, 64, 6_600_000, 64, 128_000_000, pads=True)


def current_hardware() -> Hardware:
    """The calling thread's `jax.default_device` if it has one, or else all of this process's devices."""
    chosen = jax.config.values["jax_default_device"]
    devices = jax.local_devices(backend=chosen) if chosen is None or isinstance(chosen, str) else [chosen]
    return Hardware.of(tuple(devices), cv2.getNumberOfCPUs())  # which heeds affinity and a container's limit
