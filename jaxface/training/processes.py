"""Becoming one of several processes that train together."""

import math
import os
import re

import jax

_SRUN = ("SLURM_JOB_ID", "SLURM_STEP_NODELIST", "SLURM_NTASKS", "SLURM_PROCID", "SLURM_LOCALID")
_FIRST_PORT, _PORTS = 61440, 4096


def join_processes(coordinator: str, processes: int, process_id: int, gpus: list[int] | None = None) -> None:
    """Call it before any other use of JAX. `gpus` are numbered among the visible ones; by default all are used."""
    if not re.fullmatch(r".+:\d+", coordinator):
        raise ValueError(f"the coordinator must be HOST:PORT; got {coordinator!r}")
    if processes > 1:
        # Only the first process writes the cache. Where the others cannot see it, that one would skip a compilation
        # which the GPUs share, and the others would wait for its part forever.
        jax.config.update("jax_enable_compilation_cache", False)
    # Left alone, JAX would probe for a cluster and listen on every interface.
    jax.distributed.initialize(
        coordinator_address=coordinator,
        num_processes=processes,
        process_id=process_id,
        local_device_ids=gpus,
        cluster_detection_method="deactivate",
        coordinator_bind_address=coordinator,
    )


def join_slurm(coordinator: str | None = None) -> None:
    """Join the other tasks of `srun`. By default the coordinator is the first node, on a port from the job's number."""
    if missing := [name for name in _SRUN if name not in os.environ]:
        raise ValueError(f"--slurm works only in a command that srun started: {missing[0]} is not set")
    job, nodes, tasks, task, place = (os.environ[name] for name in _SRUN)
    first_node = re.sub(r"\[(\d+)[^\]]*\]", r"\1", nodes).split(",")[0]
    port = os.environ.get("JAX_COORDINATOR_PORT") or _FIRST_PORT + int(job) % _PORTS
    coordinator = coordinator or os.environ.get("JAX_COORDINATOR_ADDRESS") or f"{first_node}:{port}"
    on_a_node = math.ceil(int(tasks) / int(os.environ.get("SLURM_STEP_NUM_NODES", 1)))
    join_processes(coordinator, int(tasks), int(task), _own_gpus(int(place), on_a_node))


def _own_gpus(place: int, tasks: int) -> list[int] | None:
    """The share of one of a node's tasks; None where all that it sees are its own."""
    if tasks == 1 or "SLURM_GPUS_PER_TASK" in os.environ or "JAX_LOCAL_DEVICE_IDS" in os.environ:
        return None
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    each = len(visible.split(",")) // tasks if visible else 1
    return list(range(place * each, (place + 1) * each)) or None
