"""The order of the steps, for the pure model and for the host alike.

A `Schedule` holds the pixels and decides how each step runs: `Slots` in fixed slots of one image, and the host's in
batches of many photos. What passes between the steps is the schedule's own business.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from jaxface.stages import steps
from jaxface.stages.patch import PATCH_SIZE

if TYPE_CHECKING:
    from jaxface.stages.model import Model

_WIDENING, _WHOLE_IMAGE = 1.2, 0.85
"""The first refiner recovers better from a box that is too large than from one that is too small. So boxes are
widened, though not beyond the view that a box around the whole image has."""


class Schedule(Protocol):
    def propose(self, detector: Any, min_face: float | None) -> Any:
        """`steps.propose` on each tile of each of `canvas.levels`: distinct candidates in the photo's pixels."""
        ...

    def on_patches(self, step: Callable[..., Any], stage: Any, candidates: Any, size: int) -> Any:
        """`step(stage, patch, window, view, score)` for each candidate, with its patch cut at `size` pixels."""
        ...

    def shortlist(self, candidates: Any, scores: Any) -> Any:
        """The candidates, with new `scores` unless that is None, best first and without those that score 0."""
        ...

    def select(self, measured: Any, min_score: float) -> Any:
        """The measurements that `steps.rank` keeps, in its order."""
        ...


def detect(model: "Model", run: Schedule) -> Any:
    """The candidates that are worth measuring."""
    found = run.propose(model.detector, model.min_face)
    if (verifier := getattr(model.detector, "verifier", None)) is None:
        return run.shortlist(found, None)
    return run.shortlist(found, run.on_patches(steps.verify, verifier, found, verifier.size))


def candidates_in(model: "Model", boxes: Any, size: tuple[int, ...], xp: Any) -> steps.Candidates:
    """Any boxes in an image of `size`, with the score that leaves it to the refiners whether each holds a face."""
    even = model.calibration.offset / model.calibration.detector_slope
    views = steps.views_of(boxes, xp=xp)
    sides = xp.maximum(views.side, xp.minimum(_WIDENING * views.side, _WHOLE_IMAGE * max(size[:2])))
    return steps.Candidates(views._replace(side=sides), xp.full(len(boxes), even, xp.float32))


def locate(model: "Model", run: Schedule, candidates: Any) -> Any:
    """Candidates in loose boxes, framed as our own detector's would be."""
    return run.on_patches(steps.locate, model.face_stages, candidates, PATCH_SIZE)


def measure(model: "Model", run: Schedule, candidates: Any) -> Any:
    return run.on_patches(steps.measure, model.face_stages, candidates, PATCH_SIZE)


def find_faces(model: "Model", run: Schedule) -> Any:
    return run.select(measure(model, run, detect(model, run)), model.min_score)
