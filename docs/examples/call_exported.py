"""Call an exported stage with JAX alone:  python call_exported.py expression.jaxexport face.png

The picture is a face, cropped from forehead to chin.
"""

import sys
from pathlib import Path

import numpy as np
from jax import export
from PIL import Image

stage = export.deserialize(bytearray(Path(sys.argv[1]).read_bytes()))
grey = np.asarray(Image.open(sys.argv[2]).convert("L").resize((48, 48)), np.float32) / 255
print(*np.asarray(stage.call(grey[None]))[0].round(3))
