"""Trained weights against those that they would replace, on the validation photos."""

import logging
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import jax
import numpy as np

from jaxface.models.storage import BEST, load_model
from jaxface.training.run_folder import read_log

_log = logging.getLogger(__name__)

_STANDARD_ERRORS = 2
_USUAL_SPREAD, _USUAL_PHOTOS = 0.1, 2
"""A few gains say little about their spread. It is pooled with that of so many photos, as a share of the error."""
_SHARES = (1, 0.5)


class Outcome(Enum):
    BETTER = "the trained weights are better"
    UNCHANGED = "training brought no clear gain, so the starting weights stay"
    NO_BETTER = "the trained weights are not clearly better"


class Judge(Protocol):
    def validate(self, model: Any) -> dict[str, float]: ...

    def errors(self, model: Any) -> np.ndarray:
        """A number for each validation photo, from 0 up; lower is better."""
        ...


def is_clear_gain(before: np.ndarray, after: np.ndarray) -> bool:
    """A paired test: whether the same photos' errors fell by more than the choice of photos explains."""
    gains, usual = before - after, _USUAL_SPREAD * before.mean()
    variance = (np.sum((gains - gains.mean()) ** 2) + _USUAL_PHOTOS * usual**2) / (len(gains) - 1 + _USUAL_PHOTOS)
    return bool(gains.mean() > _STANDARD_ERRORS * np.sqrt(variance / len(gains)))


@dataclass
class Contest:
    judge: Judge
    rival: Any
    """The network to beat."""
    proven: bool = True
    """Whether the rival is a shipped stage at its own job. It then gives way only to a clear gain; otherwise to any."""

    def __post_init__(self) -> None:
        self.rival = _as_stored(self.rival)
        self._least = np.inf

    def leader(self, weights: Path) -> Any:
        """What a run that starts or resumes should hold: the network in `weights` if that wins, or else the rival."""
        held = load_model(type(self.rival), weights) if weights.exists() else None
        return held if held is not None and self._leads(held) else self.rival

    def enter(self, trained: Any) -> Any:
        """The new leader, if `trained` gives one; otherwise None. It must have started from the rival.

        Weights part of the way from the rival enter too: they forget less (Wortsman et al., on robust fine-tuning).
        """
        entries = [_as_stored(_between(self.rival, trained, share)) for share in (_SHARES if self.proven else (1,))]
        leaders = [entry for entry in entries if self._leads(entry)]
        return leaders[-1] if leaders else None

    def report(self, run: Path) -> Outcome:
        """Log the figures of a finished run beside the rival's, and say how it came out."""
        kept = load_model(type(self.rival), run / BEST)
        columns = {"shipped" if self.proven else "start": self.judge.validate(self.rival)}
        columns |= {"last step": read_log(run)[-1], "this run": (own := self.judge.validate(kept))}
        _log.info(f"{'on the validation photos':26}" + "".join(f"{name:>11}" for name in columns))
        for figure in (figure for figure in own if figure != "score"):
            _log.info(f"  {figure:24}" + "".join(f"{column[figure]:11.3f}" for column in columns.values()))
        if all(map(np.array_equal, jax.tree.leaves(kept), jax.tree.leaves(self.rival))):
            outcome = Outcome.UNCHANGED
        else:
            outcome = Outcome.BETTER if self._wins(self.judge.errors(kept)) else Outcome.NO_BETTER
        _log.info(f"{run}: {outcome.value}")
        return outcome

    @cached_property
    def _to_beat(self) -> np.ndarray:
        return self.judge.errors(self.rival)

    def _wins(self, errors: np.ndarray) -> bool:
        return is_clear_gain(self._to_beat, errors) if self.proven else bool(errors.mean() < self._to_beat.mean())

    def _leads(self, network: Any) -> bool:
        errors = self.judge.errors(network)
        if leads := bool(errors.mean() < self._least) and self._wins(errors):
            self._least = errors.mean()
        return leads


def _between(start: Any, end: Any, share: float) -> Any:
    """In the structure of `start`, which is set for inference."""
    pairs = zip(jax.device_get(jax.tree.leaves(start)), jax.device_get(jax.tree.leaves(end)), strict=True)
    return jax.tree.unflatten(jax.tree.structure(start), [(1 - share) * old + share * new for old, new in pairs])


def _as_stored(network: Any) -> Any:
    """Rounded as in a weights file, so that a resumed run judges its file as the unbroken run judged the network."""
    rounded = jax.tree.map(lambda leaf: jax.device_put(np.asarray(leaf, np.float16).astype(np.float32)), network)
    rounded.eval()
    return rounded
