"""What JAX is told under Slurm. Nothing is started: `test_loop.py` trains with two real processes."""

import os

import jax
import pytest

from jaxface.training.processes import join_processes, join_slurm


@pytest.fixture
def told(monkeypatch):
    told = {}
    monkeypatch.setattr(jax.distributed, "initialize", lambda **arguments: told.update(arguments))
    monkeypatch.setattr(jax.config, "update", told.__setitem__)
    for name in [name for name in os.environ if name.startswith(("SLURM_", "JAX_COORDINATOR", "CUDA_VISIBLE"))]:
        monkeypatch.delenv(name)
    return told


@pytest.fixture
def srun(monkeypatch, told):
    def srun(tasks, place=0, nodes="gpu[08-09]", coordinator=None, **others):
        slurm = {"JOB_ID": 4099, "STEP_NODELIST": nodes, "STEP_NUM_NODES": 2, "NTASKS": tasks}
        slurm |= {"PROCID": place, "LOCALID": place}
        for name, value in ({f"SLURM_{name}": value for name, value in slurm.items()} | others).items():
            monkeypatch.setenv(name, str(value))
        join_slurm(coordinator)
        return told

    return srun


@pytest.mark.parametrize(
    ("tasks", "place", "others", "gpus"),
    [
        (2, 0, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, None),
        (2, 0, {}, None),
        (4, 1, {"CUDA_VISIBLE_DEVICES": "4,5,6,7"}, [2, 3]),
        (8, 3, {"CUDA_VISIBLE_DEVICES": "0,1,2,3"}, [3]),
        (8, 3, {}, [3]),
        (8, 3, {"CUDA_VISIBLE_DEVICES": "3"}, None),
        (4, 1, {"CUDA_VISIBLE_DEVICES": "2,3", "SLURM_GPUS_PER_TASK": 2}, None),
    ],
)
def test_the_tasks_of_a_node_use_all_its_gpus(srun, tasks, place, others, gpus):
    told = srun(tasks, place, **others)
    assert (told["local_device_ids"], told["num_processes"], told["process_id"]) == (gpus, tasks, place)
    assert told["cluster_detection_method"] == "deactivate"  # or JAX would choose one GPU after all


@pytest.mark.parametrize(
    ("nodes", "given", "address"),
    [
        ("gpu[08-09]", None, "gpu08:61443"),
        ("a,b[1-2]", None, "a:61443"),
        ("rack[2,4]-n[01-03],b", None, "rack2-n01:61443"),
        ("a,b", "127.0.0.1:1234", "127.0.0.1:1234"),
    ],
)
def test_the_coordinator_listens_on_its_own_address_only(srun, nodes, given, address):
    told = srun(2, nodes=nodes, coordinator=given)
    assert told["coordinator_address"] == told["coordinator_bind_address"] == address


def test_mistakes_are_named_before_anything_listens(told):
    with pytest.raises(ValueError, match="srun started: SLURM_JOB_ID is not set"):
        join_slurm()
    with pytest.raises(ValueError, match="must be HOST:PORT"):
        join_processes("127.0.0.1", 2, 0)
    assert not told
