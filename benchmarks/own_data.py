"""`jaxface train expression` on 60 photos of six RAVDESS actors, scored on six others.

python benchmarks/own_data.py --data DIR
"""

import argparse
import json
import os
import random
import tempfile
from pathlib import Path

from suite.processes import JAXFACE, run

from jaxface.data.expression_sets import read_labels

CLASS_SETS = (("happy", "neutral", "surprised"), ("angry", "sad", "surprised"))

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--data", type=Path, required=True)
frames = read_labels(parser.parse_args().data.resolve() / "ravdess" / "labels.csv")
new = sorted({frame.subject for frame in frames})[12:]  # the shipped weights have seen the first twelve

for classes in CLASS_SETS:
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(work / "cache")
        parts = {"seen": [], "unseen": [f for f in frames if f.label in classes and f.subject in new[6:]]}
        for name in classes:
            parts["seen"] += random.Random(0).sample(
                [f for f in frames if f.label == name and f.subject in new[:6]], 20
            )
        for part, chosen in parts.items():
            (work / part).mkdir()
            rows = "".join(f'"{frame.path}",{frame.label},{frame.subject}\n' for frame in chosen)
            (work / part / "labels.csv").write_text("path,label,subject\n" + rows)
        cost = run(*JAXFACE, "train", "expression", "--data", work / "seen", "--out", work / "run")
        run(*JAXFACE, "evaluate", work / "run", "--data", work / "unseen", "-o", work)
        results = json.loads((work / "results.json").read_text())
        log = [json.loads(line) for line in (work / "run" / "log.jsonl").read_text().splitlines()]
    figures = {
        "seconds": cost.seconds,
        "input_wait_percent": 100 * max(record["input_wait"] for record in log),
        **{name: results[name] for name in ("photos", "accuracy_percent", "mean_recall_percent")},
    }
    print(json.dumps({"classes": classes, **{name: round(value, 2) for name, value in figures.items()}}))
