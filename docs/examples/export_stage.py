"""Export the expression stage, weights included, as one file:  python export_stage.py expression.jaxexport"""

import sys
from pathlib import Path

import jax
from jax import export

import jaxface

network = jaxface.load().networks.expression
crops = jax.ShapeDtypeStruct(export.symbolic_shape("batch, 48, 48"), "float32")
exported = export.export(jax.jit(lambda grey: jax.nn.softmax(network(grey))), platforms=["cpu", "cuda"])(crops)
Path(sys.argv[1]).write_bytes(exported.serialize())
print("classes:", *network.config.classes)
