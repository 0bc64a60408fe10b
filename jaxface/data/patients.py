"""A clinic's photos: one for each patient and action."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from jaxface.data.expression_sets import find_table, folded, read_labels
from jaxface.data.records import ClassedPhoto, photos_in

ACTIONS = ("close_eyes", "smile", "raise_brows", "frown", "wrinkle_nose", "show_teeth", "puff_cheeks")
"""Those of Peng, Zhang and Hu. A clinic may use others."""

_LAYOUT = (
    "Give each patient a folder with one photo named after each action, as in patient-01/smile.jpg, "
    "or list path, subject and label in a labels.csv."
)


def read_patients(root: Path) -> list[ClassedPhoto]:
    """`PATIENT/ACTION.jpg`, `PATIENT/ACTION/any.jpg`, `ACTION/PATIENT.jpg`, or a `labels.csv` with subjects."""
    table = find_table(root)
    photos = read_labels(table) if table else _read_folders(root)
    photos, first = [replace(photo, label=_plain(photo.label)) for photo in photos], {}
    if table and not any(photo.subject for photo in photos):
        raise ValueError(f"{table} needs a column named subject, with each photo's patient")
    for photo in photos:
        if not photo.subject:
            raise ValueError(f"{photo.where}: the subject is empty; every photo needs its patient")
        if (other := first.setdefault((photo.subject, photo.label), photo)) is not photo:
            raise ValueError(
                f"{other.where or other.path} and {photo.where or photo.path} are both read as the action "
                f"{photo.label!r} of the patient {photo.subject!r}. {_LAYOUT}"
            )
    counts = Counter(photo.subject for photo in photos)
    if 2 * len(lone := [name for name, count in counts.items() if count == 1]) > len(counts):
        # Most likely one person has several names, and would be on both sides of a split.
        raise ValueError(f"most of the patients in {root} have only one photo, such as {lone[0]!r}. {_LAYOUT}")
    return photos


def _read_folders(root: Path) -> list[ClassedPhoto]:
    paths, photos = photos_in(root), []
    if loose := [path for path in paths if path.parent == root]:
        raise ValueError(f"{loose[0]} has no patient. {_LAYOUT}")
    for folder, group in groupby(sorted(paths), lambda path: path.relative_to(root).parts[0]):
        names = {path: f"_{_plain(path.relative_to(root).with_suffix('').parts[1])}_" for path in group}
        # The files' names may all repeat their folder's.
        repeated = f"_{_plain(folder)}_"
        repeated = repeated if all(repeated in name != repeated for name in names.values()) else "_"
        photos += [
            ClassedPhoto(p, name.replace(repeated, "_", 1).strip("_"), folded(folder)) for p, name in names.items()
        ]
    folders, names = {photo.subject for photo in photos}, {photo.label for photo in photos}
    if _known(folders) > _known(names):
        return [replace(photo, label=photo.subject, subject=photo.label) for photo in photos]
    # Read the wrong way round, the patients' names would become the model's classes.
    if photos and not _known(names) and (len(folders) <= len(names) or len(folders) == len(ACTIONS)):
        raise ValueError(
            f"cannot tell whether the {len(folders)} folders in {root} or the {len(names)} names of their photos are "
            f"the patients, since no action has a usual name ({', '.join(ACTIONS)}). {_LAYOUT}"
        )
    return photos


def _known(names: Iterable[str]) -> int:
    """How many of the usual actions are among `names`, which may be numbered."""
    return len({_plain(re.sub(r"[\d.]", "", name)) for name in names} & set(ACTIONS))


def _plain(name: str) -> str:
    """`Show teeth`, `show-teeth` and `SHOW_TEETH` are one action."""
    return re.sub(r"[\s_-]+", "_", folded(name)).strip("_")
