"""Niu's head pose from a personal 3D shape: on ICT faces, AFLW2000, 300W-LP and MUCT."""

from pathlib import Path
from typing import Any

from jaxface.data.ict import read_ict
from jaxface.data.large_poses import read_300w_lp, read_aflw2000
from jaxface.data.muct import read_muct
from jaxface.data.records import split
from jaxface.models.storage import BEST, save_model
from jaxface.papers.pose_from_3d_model.across_cameras import muct_results
from jaxface.papers.pose_from_3d_model.on_photos import Measured, aflw2000_results, fit_personal_shape, frontal_results
from jaxface.papers.pose_from_3d_model.on_synthetic_faces import synthetic_results
from jaxface.training.run_folder import claim, write_results
from jaxface.training.script import log


def run_experiment(data: Path, out: Path, *, quick: bool = False) -> dict[str, Any]:
    """`data` is the folder of data sets. Writes `results.json` and the regression behind `--frontal` into `out`."""
    people, tested, photos = (300, 100, 40) if quick else (3000, 1000, None)
    claim(out, {"kind": "PersonalShape", "quick": quick})
    face = read_ict(data / "ict_facekit")
    seen, unseen = (Measured(part[:photos]) for part in split(read_300w_lp(data / "300w_lp")))
    regression = fit_personal_shape(face, seen, people)
    save_model(regression, out / BEST)
    results = {
        "quick": quick,
        "ict": synthetic_results(face, people, tested),
        "aflw2000": aflw2000_results(face, read_aflw2000(data / "aflw2000")[:photos], seen),
        "frontal_photo": {
            "training": frontal_results(regression, seen),
            "held_out": frontal_results(regression, unseen),
        },
    }
    if (data / "muct").exists():
        results["muct"] = muct_results(regression, read_muct(data / "muct")[: 150 if quick else None])
    else:
        log.warning(f"there is no {data / 'muct'}, so the comparison across cameras is left out")
    return write_results(out, results)
