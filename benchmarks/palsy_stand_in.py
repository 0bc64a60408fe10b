"""The palsy preset from folder to result, on a stand-in: RAVDESS cut to one frame for each actor and class.

python benchmarks/palsy_stand_in.py --data DIR [OPTION of jaxface train ...]
"""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from suite.processes import JAXFACE

from jaxface.data.expression_sets import read_labels

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
arguments, options = parser.parse_known_args()

# The last frame in name order is from a clip of strong intensity, where the class has one.
frames = {(frame.subject, frame.label): frame.path for frame in read_labels(arguments.data / "ravdess" / "labels.csv")}
with tempfile.TemporaryDirectory() as folder:
    patients, run = Path(folder, "patients"), Path(folder, "run")
    for (actor, label), path in frames.items():
        (patients / actor).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, patients / actor / f"{label}.jpg")
    started = time.perf_counter()
    command = "train", "expression", "--preset", "palsy", "--data", patients, "--out", run
    subprocess.run([*JAXFACE, *command, *options], check=True)
    results = json.loads(next(run.glob("cross-validation-*/results.json")).read_text())
figures = {name: results[name] for name in ("photos", "accuracy_percent", "fold_accuracy_percent")}
print(json.dumps({**figures, "seconds": time.perf_counter() - started}))
