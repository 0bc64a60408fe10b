"""Where FER2013's frame lies on a face, beside the crop that the pipeline cuts for the expression network.

python benchmarks/expression_crop.py --data DIR
"""

import argparse
from pathlib import Path

import jax
import numpy as np

import jaxface
from jaxface import ops
from jaxface.data.ferplus import read_ferplus
from jaxface.pipeline.face import EXPRESSION_MARGIN, EXPRESSION_RISE

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
images, _ = read_ferplus(parser.parse_args().data / "fer2013", "train").majority()
shapes = np.stack([faces.landmarks[0] for faces in jaxface.analyze_many(images[::25]) if faces])
centre, side, down = jax.device_get(jax.vmap(ops.face_view)(shapes))
margins, rises = 48 / side, np.sum((centre - 23.5) * down, axis=1) / side
for name, measured, used in (("margin", margins, EXPRESSION_MARGIN), ("rise", rises, EXPRESSION_RISE)):
    low, median, high = np.percentile(measured, [25, 50, 75])
    print(f"{name}: median {median:.3f}, quartiles {low:.3f} to {high:.3f} over {len(shapes)} faces; in use {used}")
