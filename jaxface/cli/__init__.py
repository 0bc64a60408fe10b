"""The `jaxface` command. JAX is imported only once there is work for it."""

import gc
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxface
from jaxface.cli.printing import say

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

SAMPLE_PHOTO = Path(__file__).parent.parent / "assets" / "astronaut.jpg"

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write every column to a .csv or .jsonl file instead of printing.")
]
Run = Annotated[Path | None, typer.Option(metavar="RUN", help="Use this run of `jaxface train` for the stage.")]
Table = Annotated[Path, typer.Argument(help="A .csv or .jsonl file that `analyze` wrote for videos.")]
Data = Annotated[Path, typer.Option(metavar="DIR", exists=True, file_okay=False, help="Photos and their labels.")]


class Stage(StrEnum):
    EXPRESSION = "expression"
    LANDMARKS = "landmarks"
    DETECTOR = "detector"


class Head(StrEnum):
    FLAT = "flat"
    TREE = "tree"


class Backbone(StrEnum):
    SHIPPED = "shipped"
    RESNET18 = "resnet18"
    RESNET34 = "resnet34"
    INCEPTION_V3 = "inception_v3"
    VGG16 = "vgg16"


class Picture(StrEnum):
    PNG = "png"
    PDF = "pdf"
    SVG = "svg"


class Preset(StrEnum):
    PALSY = "palsy"


def _for_expression(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Expression only", case_sensitive=False, **settings)


def _for_clips(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="Clips", **settings)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxface {jaxface.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Face boxes, 68 landmarks, mouth state, head pose and expression, offline."""


@app.command("analyze")
def analyze_inputs(  # importing the module `analyze` would replace a function of that name
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Photos, videos, or folders to search.")],
    output: Output = None,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Save annotated photos and videos here.")] = None,
    crops: Annotated[Path | None, typer.Option(metavar="DIR", help="Save an upright crop of each face here.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on from the rows that a stopped run left.")] = False,
    largest: Annotated[bool, typer.Option("--largest", help="Only the largest face of each photo or frame.")] = False,
    min_score: Annotated[
        float | None, typer.Option(metavar="P", help="Report faces above this score. Default: 0.5.")
    ] = None,
    min_face: Annotated[
        float | None,
        typer.Option(metavar="PX", help="The smallest face to look for. Default: 20, and up to 29 in large pictures."),
    ] = None,
    outputs: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Boxes, landmarks and only these, such as pose,mouth.")
    ] = None,
    start: Annotated[float, _for_clips(metavar="S", help="Begin at this second of each clip.")] = 0,
    end: Annotated[float | None, _for_clips(metavar="S", help="Stop before this second.")] = None,
    every: Annotated[int, _for_clips(metavar="N", help="Analyse frames 0, N, 2N and so on.")] = 1,
    frames: Annotated[
        float | None, _for_clips(metavar="FPS", help="Track each folder of photos as a clip at this rate.")
    ] = None,
    track: Annotated[bool, _for_clips(help="Follow faces; --no-track treats frames as photos.")] = True,
    smooth: Annotated[bool, typer.Option(help="Smooth each face over time in videos.")] = True,
    model: Annotated[
        str, typer.Option(metavar="fast|accurate|DIR", help="`accurate` is four times slower. DIR: a saved model.")
    ] = "fast",
    detector: Run = None,
    landmarks: Run = None,
    expression: Run = None,
    frontal: Annotated[
        Path | None, typer.Option(metavar="PHOTO", help="Measure the pose against the 3D shape of the person in it.")
    ] = None,
    neutral: Annotated[
        str | None,
        typer.Option(
            metavar="PHOTO|auto", help="Measure blendshapes from this resting face, or from each track's own."
        ),
    ] = None,
) -> None:
    """Analyse every face in photos and videos."""
    from jaxface.cli.analyze import run
    from jaxface.cli.job import Job
    from jaxface.io.selection import Selection

    model = model.lower() if model.lower() in ("fast", "accurate") else model
    choices = {"model": model, "detector": detector, "landmarks": landmarks, "expression": expression}
    choices |= {
        "frontal": frontal,
        "neutral": neutral,
        "outputs": outputs,
        "min_score": min_score,
        "min_face": min_face,
    }
    selection, tracking = Selection(start, end, every, frames), {"smooth": smooth, "track": track}
    raise typer.Exit(run(Job(inputs, output, draw, crops, choices, selection, tracking, largest, resume)))


@app.command()
def demo(
    output: Output = None,
    draw: Annotated[Path, typer.Option(metavar="DIR", help="Save the annotated photo here.")] = Path("out"),
) -> None:
    """Analyse and draw the bundled photo."""
    analyze_inputs([str(SAMPLE_PHOTO)], output, draw)


@app.command()
def plot(
    table: Table,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Default: TABLE-plots. For a single face, also a file."),
    ] = None,
    kind: Annotated[Picture | None, typer.Option("--format", case_sensitive=False, help="Default: png.")] = None,
    panels: Annotated[
        str | None, typer.Option(metavar="NAMES", help="Some of pose,gaze,eyes,mouth,blendshapes,expression.")
    ] = None,
) -> None:
    """Plot pose, gaze, eyes, mouth, blendshapes and expression over time, one picture for each face."""
    from jaxface.cli.plot import run

    run(table, output or table.with_name(f"{table.stem}-plots"), kind, panels)


@app.command()
def summarize(
    table: Table,
    output: Output = None,
    events: Annotated[bool, typer.Option("--events", help="A row for each event instead of each track.")] = False,
) -> None:
    """Sum up each track: time seen, blinks, shut eyes, the moving mouth, smiles, nods, shakes and looks."""
    from jaxface.cli.summarize import run

    run(table, output, events=events)


@app.command()
def symmetry(
    photos: Annotated[list[str], typer.Argument(metavar="PHOTO...", help="Frontal photos of one face, or folders.")],
    rest: Annotated[
        Path | None, typer.Option(metavar="PHOTO", help="The same person at rest: adds the movement from it.")
    ] = None,
    output: Output = None,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Save a picture of each measure here.")] = None,
    iris_mm: Annotated[float | None, typer.Option(help="The iris's width, for the scale. Default: 11.77.")] = None,
    pupil_distance_mm: Annotated[float | None, typer.Option(help="Take the scale from this instead.")] = None,
    mm_per_pixel: Annotated[float | None, typer.Option(help="Or state it, as from a ruler beside the face.")] = None,
    model: Annotated[str, typer.Option(metavar="fast|accurate|DIR", help="As for `analyze`.")] = "fast",
    landmarks: Run = None,
) -> None:
    """Measure each side of a face in millimetres, as Emotrics does. It grades nothing and diagnoses nothing."""
    from jaxface.cli.symmetry import run
    from jaxface.measures.symmetry import Scale

    scale = Scale(iris_mm, pupil_distance_mm, mm_per_pixel)
    raise typer.Exit(run(photos, rest, output, draw, scale, {"model": model, "landmarks": landmarks}))


@app.command()
def train(
    task: Annotated[Stage, typer.Argument(help="The stage to train.")],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="RUN", file_okay=False, help="A new folder, or a run to resume.")],
    steps: Annotated[int | None, typer.Option(min=1, help="Default: from the amount of data.")] = None,
    batch_size: Annotated[int, typer.Option(min=2, help="Over all devices together.")] = 32,
    learning_rate: Annotated[float | None, typer.Option(min=1e-9, help="Default: to suit the stage.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Not from the shipped weights.")] = False,
    shard_parameters: Annotated[bool, typer.Option("--shard-parameters", help="Split them over devices.")] = False,
    mixed_precision: Annotated[bool | None, typer.Option(help="bfloat16 convolutions. Default: on GPUs.")] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Train together with the other tasks of `srun`.")] = False,
    coordinator: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Where process 0 listens.")] = None,
    processes: Annotated[int | None, typer.Option(min=1, help="How many train together.")] = None,
    process_id: Annotated[int | None, typer.Option(min=0, help="Which of them this is.")] = None,
    head: Annotated[Head | None, _for_expression(help="`tree` learns the subjects too. Default: flat.")] = None,
    backbone: Annotated[Backbone | None, _for_expression(help="An ImageNet network, or the shipped one.")] = None,
    backbone_weights: Annotated[
        str | None, _for_expression(metavar="FILE", help="timm's .safetensors, or timm/NAME on the hub.")
    ] = None,
    frozen_stages: Annotated[
        int | None, _for_expression(min=0, max=5, help="Of a backbone's five. Default: 4.")
    ] = None,
    mirror: Annotated[bool | None, _for_expression(help="Flip photos at random. Default: on.")] = None,
    folds: Annotated[int | None, _for_expression(min=2, help="Also cross-validate, split by subject.")] = None,
    preset: Annotated[Preset | None, _for_expression(help="A folder for each patient; never mirrored.")] = None,
    attribute: Annotated[
        str | None, _for_expression(metavar="NAME", help="The label in a set like celeb_a, such as Smiling.")
    ] = None,
) -> None:
    """Train a stage on your own data. The same command resumes a run."""
    from jaxface.training.processes import join_processes, join_slurm

    if coordinator is not None and processes is not None and process_id is not None:
        join_processes(coordinator, processes, process_id)
    elif slurm and processes is None and process_id is None:
        join_slurm(coordinator)
    elif (coordinator, processes, process_id) != (None, None, None):
        raise ValueError("--coordinator, --processes and --process-id go together")
    from jaxface.cli.training import run_training
    from jaxface.training.options import Options
    from jaxface.training.task import Placement
    from jaxface.training.tasks.expression.own_options import ExpressionOptions

    options = Options(
        steps, batch_size, learning_rate, seed, from_scratch, Placement(shard_parameters, mixed_precision)
    )
    choices = ExpressionOptions(preset, head, backbone, backbone_weights, frozen_stages, mirror, folds, attribute)
    raise typer.Exit(run_training(task, data, out, options, choices))


@app.command()
def evaluate(
    run: Annotated[Path, typer.Argument(help="A folder that `jaxface train` wrote.")],
    data: Data,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Default: RUN/evaluation/NAME-OF-DATA.")
    ] = None,
) -> None:
    """Score a run on labelled photos: the standard measures, as text, JSON and pictures."""
    from jaxface.cli.training import run_evaluation

    run_evaluation(run, data, output or run / "evaluation" / data.resolve().name)


def main() -> None:
    # JAX would otherwise take three quarters of every GPU's memory, however little the job needs.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    gc.set_threshold(20_000)  # importing JAX makes many objects and no garbage
    try:
        app()
    except (ValueError, OSError) as error:
        say(f"error: {error}")
        raise SystemExit(2) from None
    finally:
        gc.freeze()  # or leaving would search all of JAX's objects for garbage
