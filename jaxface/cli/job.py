"""What the `analyze` command was asked to do."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import jaxface
from jaxface.io.selection import Selection


@dataclass(frozen=True)
class Job:
    inputs: Sequence[str]
    output: Path | None
    draw: Path | None
    crops: Path | None
    choices: Mapping[str, Any]
    """The arguments of `get_analyzer`."""
    selection: Selection
    tracking: Mapping[str, Any]
    """The keyword arguments of `track_video`."""
    largest: bool
    resume: bool

    def settings(self) -> dict[str, Any]:
        """All that a resumed run must share with the stopped one, apart from inputs and weights."""
        own: dict[str, Any] = {"draw": self.draw, "crops": self.crops, "largest": self.largest}
        if names := self.choices["outputs"]:
            own["outputs"] = ",".join(sorted({name.strip().casefold() for name in names.split(",")} - {""}))
        options = {**self.choices, **asdict(self.selection), **self.tracking, **own}
        return {"jaxface": jaxface.__version__} | {f"--{name.replace('_', '-')}": x for name, x in options.items()}
