"""Pictures without people, such as animals, from which a network learns what is no human face."""

from pathlib import Path

import numpy as np

from jaxface.data.records import LabelledPhoto, photos_in


def read_no_people(root: Path) -> list[LabelledPhoto]:
    """Every photo in `root` and below it, with no boxes."""
    return [LabelledPhoto(path, path.stem, np.empty((0, 4), np.float32)) for path in photos_in(root)]
