"""How often a mouth is called hidden, by what MERL-RAV's test labels say of it, and on sets of clear faces.

    python benchmarks/covered_mouths.py --data DIR [--model accurate]

MERL-RAV counts a beard or a shadow as a cover. `train/covered_mouths.csv` (model-labelled) tells those from things.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import jaxface
from jaxface.data.ibug import read_300w
from jaxface.data.merl_rav import read_merl_rav
from jaxface.data.records import LabelledFace
from jaxface.training.tasks.expression.model_labels import ravdess_halves
from jaxface.training.tasks.visibility.samples import as_photos, covered_share, labelled_as, read_verdicts

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
parser.add_argument("--model", default="fast")
arguments = parser.parse_args()
verdicts = read_verdicts(Path(__file__).parent.parent / "train" / "covered_mouths.csv")


def kinds(face: LabelledFace) -> list[str]:
    share, verdict = covered_share(face), verdicts.get(f"{face.path.stem}:0")
    if share == 0:
        return ["clear", *["clear, in profile"] * (face.path.parent.parent.name in ("left", "right"))]
    if share < 0.5:
        return ["under half covered"]
    cause = {"hidden": "by a thing", "doubtful": "doubtful", None: "by a beard or a shadow"}[verdict]
    return ["half or more covered", f"half or more covered: {cause}"]


hidden = defaultdict(list)
merl, common = read_merl_rav(arguments.data / "merl_rav", "test"), read_300w(arguments.data / "300w", "test")
for name, labelled in (("merl_rav", merl), ("300w", common)):
    results = jaxface.analyze_many([face.path for face in labelled], model=arguments.model)
    for face, photo, found in zip(labelled, as_photos(labelled), results, strict=True):
        words = [
            state
            for box, state in zip(found.boxes, found.mouth_state_names, strict=True)
            if labelled_as(photo, box) == 0
        ]
        for kind in kinds(face) if name == "merl_rav" else ["all"]:
            hidden[name, kind] += [state == "hidden" for state in words[:1]]
frames = [frame.path for frame in ravdess_halves(arguments.data / "ravdess")[1][::3]]
hidden["ravdess", "all"] = [
    f.mouth_state_names[0] == "hidden" for f in jaxface.analyze_many(frames, model=arguments.model) if f
]
for (name, kind), calls in sorted(hidden.items()):
    print(
        json.dumps(
            {
                "set": name,
                "mouths": kind,
                "found": len(calls),
                "hidden": sum(calls),
                "percent": round(100 * sum(calls) / len(calls), 1),
            }
        )
    )
