"""Niu's head pose from a personal 3D shape: on ICT faces, on AFLW2000, and what a frontal photo brings.

OUT/best.safetensors is the regression that `--frontal` uses, shipped as personal-shape.safetensors.
"""

from jaxface.data.ict import read_ict
from jaxface.data.large_poses import read_300w_lp, read_aflw2000
from jaxface.data.records import split
from jaxface.models.storage import BEST, save_model
from jaxface.training.papers.pose_photos import Measured, aflw2000_results, fit_personal_shape, frontal_results
from jaxface.training.papers.pose_synthetic import synthetic_results
from jaxface.training.run_folder import claim, write_results
from jaxface.training.script import experiment_parser

arguments = experiment_parser(__doc__).parse_args()
data, out = arguments.data, arguments.out
people, tested, photos = (300, 100, 40) if arguments.quick else (3000, 1000, None)
claim(out, {"kind": "PersonalShape", "quick": arguments.quick})

face = read_ict(data / "ict_facekit")
seen, unseen = (Measured(part[:photos]) for part in split(read_300w_lp(data / "300w_lp")))
regression = fit_personal_shape(face, seen, people)
save_model(regression, out / BEST)
results = {
    "quick": arguments.quick,
    "ict": synthetic_results(face, people, tested),
    "aflw2000": aflw2000_results(face, read_aflw2000(data / "aflw2000")[:photos], seen),
    "frontal_photo": {"training": frontal_results(regression, seen), "held_out": frontal_results(regression, unseen)},
}
write_results(out, results)
