"""Run by test_sharding.py in a process with four CPU devices: prints how far each way is from one device's result."""

import gc
import json
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec
from PIL import Image
from suite.op_cases import op_cases

import jaxface
from jaxface.cli import SAMPLE_PHOTO
from jaxface.stages import Face, Fit, Patch
from jaxface.stages.patch import Window

gc.disable()  # tracing leaves little garbage, and searching for it takes a tenth of the time
photo, split = np.asarray(Image.open(SAMPLE_PHOTO), np.float32) / 255, PartitionSpec("data")
images = np.stack([photo[:256, 90 + 4 * i : 346 + 4 * i] for i in range(4)])
fast, accurate = (jaxface.load(name, max_faces=1) for name in ("fast", "accurate"))
box, shape = np.float32([[75, 60, 185, 180]]), jnp.asarray(jaxface.analyze(images[0]).landmarks[0])
explicit, auto = (jax.make_mesh((4,), ("data",), (kind,)) for kind in (AxisType.Explicit, AxisType.Auto))


def each_stage(image):
    """Those of both models, each called by itself."""
    patch, view = Patch.of(image), jaxface.ops.face_view(shape + image[0, 0, 0])
    fit, results = Fit.at(view)._replace(landmarks=shape + image[0, 0, 0]), []
    for model in (fast, accurate):
        fits, outputs = [refiner(patch, fit) for refiner in model.refiners.values()], {}
        pixels, extras = (patch, Window(jnp.zeros(2), jnp.float32(256), jnp.full(2, 256.0))), {}
        for each in fits:
            extras |= each.extras
        for head in model.heads.values():
            outputs |= head(Face(fit.landmarks, jnp.ones(68), view, extras, dict(outputs), pixels))
        results += [model.detector(image, count=2), fits, outputs]
    return results, accurate.detector.verifier(image[::4, ::4], 0.5), jaxface.align(image, shape)


def slope(image):
    return jax.grad(lambda x: fast.measure(x, box).pose.yaw_deg[0] + fast(x).scores[0])(image)


def ways(function):
    """The function for a batch, its input, and the context to call it in."""
    batched, on_explicit, on_auto = (
        jax.vmap(function),
        *(jax.device_put(images, NamedSharding(m, split)) for m in (explicit, auto)),
    )
    return {
        "explicit": (batched, on_explicit, nullcontext),
        "explicit, set": (batched, on_explicit, lambda: jax.set_mesh(explicit)),
        "auto": (batched, on_auto, nullcontext),
        "shard_map": (jax.shard_map(batched, mesh=explicit, in_specs=split, out_specs=split), on_explicit, nullcontext),
    }


report, expected = {}, np.stack([jaxface.analyze(image).landmarks for image in images])
for name, (function, inputs, context) in ways(fast).items():
    with context():
        landmarks = jax.jit(function)(inputs).landmarks
    shards = len({shard.index[0].start for shard in landmarks.addressable_shards})
    report[name] = {"pixels": float(np.abs(np.asarray(landmarks) - expected).max()), "shards": shards}
with jax.set_mesh(explicit):
    np.testing.assert_allclose(jaxface.analyze(images[0], model=jaxface.load()).landmarks, expected[0], atol=1e-3)
# Tracing is where a mesh refuses, and these take long to compile.
for part in (accurate, each_stage, slope):
    for name, (function, inputs, context) in ways(part).items():
        if name in ("explicit", "shard_map"):
            with context():
                report[name]["traced"] = report[name].get("traced", 0) + bool(jax.jit(function).trace(inputs).out_info)
report["explicit"]["ops"] = sum(
    bool(w.function.lower(*w.arguments)) for w in (c.make(4, "float32", explicit) for c in op_cases())
)
print(json.dumps(report))
