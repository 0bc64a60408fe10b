"""Cutting a validation split from a user's data, however small it is."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

_SHARE, _ENOUGH = 0.2, 1000


def hold_out(groups: Sequence[str], labels: Sequence[str], seed: int) -> np.ndarray:
    """A mask of about a fifth of each class, in whole groups, that leaves at least half of each class.

    It is all false where no group can be spared.
    """
    totals, members = Counter(labels), {}
    for group, label in zip(groups, labels, strict=True):
        members.setdefault(group, Counter())[label] += 1
    share, held, chosen, names = min(_SHARE, _ENOUGH / len(labels)), Counter(), set(), sorted(members)
    for index in np.random.default_rng(seed).permutation(len(names)):
        counts = members[names[index]]
        wanted = any(held[label] < max(1, round(share * totals[label])) for label in counts)
        if wanted and all(held[label] + count <= totals[label] / 2 for label, count in counts.items()):
            held += counts
            chosen.add(names[index])
    return np.array([group in chosen for group in groups])
