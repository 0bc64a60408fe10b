"""The `plot` command."""

from pathlib import Path, PureWindowsPath

from jaxface.io.inputs import refuse_overwriting
from jaxface.io.plots import plot_series, read_series


def run(table: Path, folder: Path) -> None:
    if folder.suffix.lower() in (".png", ".jpg", ".pdf", ".svg"):
        raise ValueError(f"--output is the folder for one picture a face, got the file name {folder}")
    faces = read_series(table)
    names: dict[str, str] = {}
    for source in dict.fromkeys(series.source for series in faces):
        name = PureWindowsPath(source).stem  # reads both kinds of slash
        while name.casefold() in map(str.casefold, names.values()):
            name += "_"
        names[source] = name
    paths = [folder / f"{names[series.source]}.face{series.face}.png" for series in faces]
    refuse_overwriting([table], paths)
    folder.mkdir(parents=True, exist_ok=True)
    for series, path in zip(faces, paths, strict=True):
        plot_series(series).savefig(path, dpi=110)
        print(path)
