import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from jaxface.runtime.batching import grouped, in_batches
from jaxface.runtime.hardware import Hardware, current_hardware
from jaxface.runtime.programs import Program

ON_THREE_DEVICES = """
import jax, numpy as np
from jaxface.runtime.loading import get_analyzer
from jaxface.runtime.photos import map_groups
from jaxface.runtime.programs import Program

def used(program):
    return {d for f in program._compiled.values() for s in jax.tree.leaves(f.output_shardings) for d in s.device_set}

def scale(weight, x):
    return weight * x

program = Program(scale, np.float32(2))
assert program([(np.float32(i),) for i in range(7)], 2).tolist() == [2 * i for i in range(7)]
assert used(program) == set(jax.devices()) and jax.device_count() == 3

everywhere, last = get_analyzer(), jax.devices()[-1]
with jax.default_device(last):
    analyzer = get_analyzer()
assert get_analyzer() is everywhere is not analyzer

def work(group):
    analyzer.rank(np.array([[0, 0, 1, 1], [2, 2, 3, 3]]), np.ones(2), 0)
    return [jax.numpy.zeros(1).device]

assert list(map_groups(analyzer.hardware, work, [0], lambda _: None)) == [last]
assert [used(program) for program in analyzer._programs.values()] == [{last}]
"""


def test_batches_go_to_every_device_unless_there_is_a_default_one():
    environment = {**os.environ, "JAX_NUM_CPU_DEVICES": "3", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", ON_THREE_DEVICES], env=environment, check=True)


def test_a_default_device_may_be_a_platform():
    with jax.default_device("cpu"):
        assert current_hardware().devices == tuple(jax.local_devices(backend="cpu"))


def test_sizes_follow_the_device_and_workers_the_cores():
    cpu, gpu = ((SimpleNamespace(platform=name),) for name in ("cpu", "gpu"))
    assert [Hardware.of(cpu, cores).workers for cores in (1, 2, 8, 200)] == [2, 2, 8, 16]
    assert Hardware.of(gpu * 4, 2).workers == 5
    assert Hardware.of(gpu, 8).faces >= 16 * Hardware.of(cpu, 8).faces


@pytest.mark.parametrize(("pads", "count", "sizes"), [(False, 6, [4, 1, 1]), (True, 6, [4, 4]), (True, 1, [1])])
def test_examples_that_are_left_over_go_singly_or_are_padded(pads, count, sizes):
    seen, examples = [], [(np.float32(i),) for i in range(count)]
    in_batches(lambda batch: seen.append(len(batch[0])) or batch, examples, 4, pad=pads)
    program = Program(lambda _, x: -x, None, hardware=current_hardware()._replace(pads=pads))
    assert program(examples, 4).tolist() == [-i for i in range(count)]
    assert (seen, {kinds[0][0][0] for *_, kinds in program._compiled}) == (sizes, set(sizes))


def test_a_group_ends_at_its_count_or_its_bytes():
    small, large = np.zeros(1, np.uint8), np.zeros(9, np.uint8)
    groups = grouped([small, None, small, small, large, large, large, small], lambda item: item, 3, 10)
    assert list(map(len, groups)) == [3, 2, 2, 1]
