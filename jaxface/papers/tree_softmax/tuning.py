"""Choosing a rate and a length by the accuracy, in percent, on validation people."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

_RATIO, _FARTHEST = 3, 3
_MOST_DOUBLINGS = 3
_LEAST_GAIN = 2.0
"""The standard error of an accuracy near 50% on RAVDESS's 720 validation frames."""


def tune(accuracy: Callable[[str, float, int], float], heads: Sequence[str], rate: float, steps: int) -> dict[str, Any]:
    """Each head's `rates` and `steps`, and the `validation` runs made.

    The rates are chosen at the length that the first head needs. The others go on from there if they gain.
    """
    tried = []

    @functools.cache
    def measure(head: str, rate: float, steps: int) -> float:
        percent = accuracy(head, rate, steps)
        tried.append({"head": head, "rate": rate, "steps": steps, "accuracy_percent": percent})
        return percent

    steps = enough_steps(functools.partial(measure, heads[0], rate), steps)
    rates = {head: best_rate(lambda rate, head=head: measure(head, rate, steps), rate) for head in heads}
    longer = {head: enough_steps(functools.partial(measure, head, rates[head]), steps) for head in heads[1:]}
    return {"rates": rates, "steps": {heads[0]: steps} | longer, "validation": tried}


def best_rate(accuracy: Callable[[float], float], usual: float) -> float:
    """Go from the `usual` rate by factors of three, for as long as that gains more than chance would."""
    power = 0
    while abs(power) < _FARTHEST:
        here, below, above = (accuracy(usual * _RATIO**each) for each in (power, power - 1, power + 1))
        if max(below, above) < here + _LEAST_GAIN:
            break
        power += 1 if above > below else -1
    return usual * _RATIO**power


def enough_steps(accuracy: Callable[[int], float], steps: int) -> int:
    """Double the `steps` for as long as that gains more than chance would."""
    for _ in range(_MOST_DOUBLINGS):
        if accuracy(2 * steps) < accuracy(steps) + _LEAST_GAIN:
            break
        steps *= 2
    return steps
