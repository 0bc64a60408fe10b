"""Fit the resting face that blendshapes are measured from, to the shipped cascade's points. Run it when they change.

Which faces rest and which smile is model-labelled, by the shipped mouth state and expression.
"""

import jax
import numpy as np

import jaxface
from jaxface.data.ibug import read_300w
from jaxface.data.ict import read_ict
from jaxface.data.merl_rav import read_merl_rav
from jaxface.io.columns import SHOWN_FROM
from jaxface.models.storage import BEST, save_model
from jaxface.training.script import base_parser, log
from jaxface.training.tasks.blendshapes.fitting import Shapes, fit_blendshape_model

arguments = base_parser(__doc__).parse_args()
labelled = read_merl_rav(arguments.data / "merl_rav", "train") + read_300w(arguments.data / "300w", "train")
labelled = labelled[:: 200 if arguments.quick else 3]
found = [faces[:1] for faces in jaxface.analyze_many(face.path for face in labelled) if faces]
landmarks, outputs = jax.tree.map(
    lambda *parts: np.concatenate(parts), *[(f.landmarks, dict(f.outputs)) for f in found]
)
poses = np.column_stack([outputs[name] for name in ("yaw_deg", "pitch_deg", "roll_deg")])


def shapes(mouth_state: int, expression: str, above: float) -> Shapes:
    chances = outputs["expression_probs"][:, found[0].expression_classes.index(expression)]
    chosen = (outputs["mouth_state"] == mouth_state) & (chances > above) & (outputs["mouth_visible"] >= SHOWN_FROM)
    log.info(f"{expression}: {chosen.sum()} faces")
    return Shapes(landmarks[chosen], poses[chosen])


ict = read_ict(arguments.data / "ict_facekit")
arguments.out.mkdir(parents=True, exist_ok=True)
save_model(fit_blendshape_model(ict, shapes(0, "neutral", 0.5), shapes(2, "happiness", 0.9)), arguments.out / BEST)
print(arguments.out / BEST)
