import json
import os
import subprocess
import sys
from pathlib import Path


def test_the_model_and_each_stage_work_on_every_kind_of_mesh():
    paths = [str(Path(__file__).parents[2] / "benchmarks"), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "JAX_NUM_CPU_DEVICES": "4",
        "JAX_PLATFORMS": "cpu",
    }
    script = Path(__file__).with_name("on_four_devices.py")
    report = json.loads(subprocess.check_output([sys.executable, script], env=environment, timeout=900))
    assert list(report) == ["explicit", "explicit, set", "auto", "shard_map"]
    assert all(way["pixels"] < 0.3 for way in report.values()), report
    assert [report[name]["shards"] for name in ("explicit", "explicit, set", "shard_map")] == [4, 4, 4]
    assert report["explicit"]["traced"] == report["shard_map"]["traced"] == 3
    assert report["explicit"]["ops"] > 40
