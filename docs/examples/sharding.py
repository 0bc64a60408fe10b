"""Spread a batch of aligned faces over all devices:  python sharding.py a.png b.png c.png

To try it on a CPU, set JAX_NUM_CPU_DEVICES=2.
"""

import sys

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec
from PIL import Image

import jaxface

paths, size = sys.argv[1:], 128
images = np.stack([Image.open(path).convert("RGB").resize((size, size)) for path in paths])
images = np.pad(images, [(0, -len(images) % jax.device_count()), (0, 0), (0, 0), (0, 0)])  # equal parts

mesh = jax.make_mesh((jax.device_count(),), ("batch",))
images = jax.device_put(images, NamedSharding(mesh, PartitionSpec("batch")))
model = jax.device_put(jaxface.load().only("pose"), NamedSharding(mesh, PartitionSpec()))  # a copy on each device


@jax.jit
def poses(model: jaxface.Model, images: jax.Array) -> jaxface.Pose:
    return jax.vmap(lambda image: model.measure(image, [[0, 0, size, size]])[0].pose)(images)


pose = poses(model, images)
print("devices:", len({shard.index[0].start for shard in pose.roll_deg.addressable_shards}))
for path, yaw, pitch, roll in zip(paths, *jax.device_get(pose), strict=False):
    print(f"{path}: yaw {yaw:.1f}, pitch {pitch:.1f}, roll {roll:.1f}")
