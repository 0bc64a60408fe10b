"""Train the eye reader, and write OUT/eye-reader.safetensors.

The first pass learns from the sets' labels. Each later one starts from the pass before, which also labels the irises
and the gaze that the sets lack. `--steps` and `--learning-rate` apply to every pass. DATA/muct must hold MUCT,
except in a quick run, which has two passes and fits only the constants of `fast`.
"""

from dataclasses import replace
from pathlib import Path

import cv2

import jaxface
from jaxface.data.records import photos_in
from jaxface.io.photos import read_photo
from jaxface.models.eye_reader import EyeReader, EyeReaderConfig
from jaxface.models.storage import load_model, save_model
from jaxface.stages.presets import PRESETS
from jaxface.training.loop import train
from jaxface.training.script import parse_arguments
from jaxface.training.task import TrainConfig
from jaxface.training.tasks.eyes import fitting, pools, sets
from jaxface.training.tasks.eyes.task import EyeTask

PASSES = (6000, 5e-3), (6000, 4e-3), (22000, 3.5e-3), (10000, 1.5e-3)
SHARES = {
    **{"300w": 0.11, "300w_lp": 0.015, "wflw98": 0.02, "merl_rav": 0.14, "cew": 0.08, "cew_open": 0.015},
    **{"muct": 0.08, "columbia": 0.12, "ravdess": 0.02, "looking": 0.02, "narrow": 0.06, "hidden": 0.025},
    **{"turned": 0.1, "drawn": 0.055, "lowered": 0.065, "pasted": 0.075},
}
VALIDATED, EDITS = ("300w", "merl_rav", "cew", "cew_open", "muct", "columbia"), 24000

arguments = parse_arguments(__doc__)
# `fast` with the brows of `accurate` is the best that is cheap enough to frame and label 26,000 faces.
teacher = jaxface.load().only("pose").with_refiner("lids", None).with_refiner("lips", None)
teacher = teacher.with_refiner("brows", jaxface.load("accurate").refiners["brows"])
into_lens = Path(__file__).with_name("looking_at_the_lens.txt").read_text().split()
labelled = sets.read_sets(arguments.data, into_lens, with_muct=not arguments.quick)
training, held = sets.find_eyes(teacher, {name: arguments.few(faces) for name, faces in labelled.items()})
validation = pools.labelled({name: held[name] for name in VALIDATED if held.get(name)})
photos = arguments.few(photos_in(arguments.data / "wider_face")[::8])
scraps = [cv2.cvtColor(read_photo(path), cv2.COLOR_RGB2GRAY) for path in photos]

network = load_model(EyeReader, Path(arguments.start_from)) if arguments.start_from else None
for index, (steps, rate) in enumerate(arguments.few(PASSES, 2)):
    eyes = pools.labelled(training) if network is None else pools.taught_by(network, training)
    eyes = pools.with_edits(eyes, 50 if arguments.quick else EDITS, seed=index)
    mixture = [(share, eyes[name]) for name, share in SHARES.items() if eyes.get(name)]
    config = arguments.change(TrainConfig(steps, batch_size=64, learning_rate=rate, checkpoint_every=2000))
    config = replace(config, compare_from=config.steps, seed=config.seed + index, start_from=None)
    task = EyeTask(EyeReaderConfig(), mixture, validation, scraps)
    weights = train(task, config, arguments.out / f"pass-{index + 1}", arguments.placement, start=network)
    network = load_model(EyeReader, weights)

assert network is not None
aspect, faces = fitting.usual_aspect([face for face, _ in training["300w"]]), [face for face, _ in held["300w"]]
constants = {"eyes.usual_aspect": aspect}
for preset in arguments.few(PRESETS, 1):
    chosen = fitting.choose_trusts(fitting.trust_errors(jaxface.load(preset), network, aspect, faces))
    constants |= {f"eyes.{preset}.{name}": value for name, value in chosen.items()}
save_model(network, arguments.out / "eye-reader.safetensors", constants)
print(*(f"{name} {value:.4g}" for name, value in constants.items()), sep="\n")
