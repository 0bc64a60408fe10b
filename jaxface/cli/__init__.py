"""The `jaxface` command. JAX is imported only once there is work for it."""

import gc
from pathlib import Path
from typing import Annotated

import typer

import jaxface
from jaxface.cli.printing import say

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

SAMPLE_PHOTO = Path(__file__).parent.parent / "assets" / "astronaut.jpg"

Output = Annotated[
    Path | None, typer.Option("--output", "-o", help="Write every column to a .csv or .jsonl file instead of printing.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"jaxface {jaxface.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Face boxes, 68 landmarks, mouth state, head pose and expression, offline."""


@app.command()
def analyze(
    inputs: Annotated[list[str], typer.Argument(metavar="INPUT...", help="Photos, videos, or folders to search.")],
    output: Output = None,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Save annotated photos and videos here.")] = None,
    smooth: Annotated[bool, typer.Option(help="Smooth each face over time in videos.")] = True,
) -> None:
    """Analyse every face in photos and videos."""
    from jaxface.cli.analyze import run

    raise typer.Exit(run(inputs, output, draw, smooth=smooth))


@app.command()
def demo(
    output: Output = None,
    draw: Annotated[Path, typer.Option(metavar="DIR", help="Save the annotated photo here.")] = Path("out"),
) -> None:
    """Analyse and draw the bundled photo."""
    analyze([str(SAMPLE_PHOTO)], output, draw)


@app.command()
def plot(
    table: Annotated[Path, typer.Argument(help="A .csv or .jsonl file that `analyze` wrote for videos.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Where to save. Default: TABLE-plots.")
    ] = None,
) -> None:
    """Plot pose, mouth and expression over time, one picture for each face."""
    from jaxface.cli.plot import run

    run(table, output or table.with_name(f"{table.stem}-plots"))


def main() -> None:
    gc.set_threshold(20_000)  # importing JAX makes many objects and no garbage
    try:
        app()
    except (ValueError, OSError) as error:
        say(f"error: {error}")
        raise SystemExit(2) from None
    finally:
        gc.freeze()  # or leaving would search all of JAX's objects for garbage
