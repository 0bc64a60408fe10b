"""Fit the models' constants on held-out training photos, and write OUT/constants.safetensors.

The mouth constraint's settings are taken from a run of `train/mouth_constraint.py`, or else stay as they are.
"""

from pathlib import Path

import numpy as np

import jaxface
from jaxface.data.ferplus import read_ferplus
from jaxface.data.ibug import read_300w, read_wflw68
from jaxface.data.records import split
from jaxface.data.wider import read_wider
from jaxface.io.photos import read_photo
from jaxface.models.storage import SHIPPED, read_constants, save_constants
from jaxface.stages.presets import CONSTANTS
from jaxface.training.constants import fit_confidence, fit_expression_frame, fit_score, fit_trusts, fit_verifier
from jaxface.training.run_folder import read_results
from jaxface.training.script import base_parser
from jaxface.training.tasks.detector.reframing import reframed

parser = base_parser(__doc__)
parser.add_argument("--mouth", type=Path, metavar="RUN")
arguments = parser.parse_args()
data, every, rng = arguments.data, 25 if arguments.quick else 1, np.random.default_rng(7)
fast, accurate = jaxface.load("fast"), jaxface.load("accurate")

# WIDER FACE's faces are mostly small, so closer frames stand for other photos.
held = split(read_wider(data / "wider_full"))[1][::every]
photos = [framed for photo in held for framed in reframed(rng, photo, read_photo(photo.path), frames=1)]
faces = split(read_300w(data / "300w", "train") + read_wflw68(data / "wflw68"))[1][::every]
constants = read_constants(SHIPPED / CONSTANTS) | fit_score(fast, photos)
constants |= fit_verifier(accurate, photos[:: 1 if arguments.quick else 4], constants)  # two numbers need few
confidences = [fit_confidence(model, faces) for model in (fast, accurate)]
constants |= {name: np.mean([each[name] for each in confidences]) for name in confidences[0]}
constants |= fit_expression_frame(fast, read_ferplus(data / "fer2013", "train").majority()[0][:: 25 * every])
constants |= fit_trusts(accurate, faces, np.linspace(0, 1, 3 if arguments.quick else 21).tolist())
if arguments.mouth:
    chosen = read_results(arguments.mouth)["cascades"]["default"]["own_state"]["constraint"]
    constants |= {f"mouth.{name}": chosen[name] for name in ("closed_below", "open_above", "sure_from")}
arguments.out.mkdir(parents=True, exist_ok=True)
save_constants(constants, arguments.out / CONSTANTS)
print(*(f"{name} {value:.4g}" for name, value in constants.items()), sep="\n")
