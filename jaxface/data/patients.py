"""A clinic's photos: one for each patient and action."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from jaxface.data.expression_sets import find_table, folded, read_labels
from jaxface.data.records import ClassedPhoto, photos_in

ACTIONS = ("close_eyes", "smile", "raise_brows", "frown", "wrinkle_nose", "show_teeth", "puff_cheeks")
"""Those of Peng, Zhang and Hu. A clinic may use others."""

_LAYOUT = "give each patient a folder with one photo named after each action, as in patient-01/smile.jpg"


def read_patients(root: Path) -> list[ClassedPhoto]:
    """`PATIENT/ACTION.jpg`, `PATIENT/ACTION/any.jpg`, `ACTION/PATIENT.jpg`, or a `labels.csv` with subjects."""
    table = find_table(root)
    photos = read_labels(table) if table else _read_folders(root)
    photos, first = [replace(photo, label=_plain(photo.label)) for photo in photos], {}
    for photo in photos:
        if not photo.subject:
            raise ValueError(f"{photo.where or photo.path}: the subject is empty; every photo needs its patient")
        if (other := first.setdefault((photo.subject, photo.label), photo)) is not photo:
            raise ValueError(
                f"{other.where or other.path} and {photo.where or photo.path} are the same patient and action; keep one"
            )
    return photos


def _read_folders(root: Path) -> list[ClassedPhoto]:
    photos = []
    for path in photos_in(root):
        folder, *inner = path.relative_to(root).with_suffix("").parts
        if not inner:
            raise ValueError(f"{path} has no patient: {_LAYOUT}")
        name = "_" + _plain(inner[0]) + "_"  # a file's name may repeat its folder's
        photos.append(
            ClassedPhoto(path, name.replace(f"_{_plain(folder)}_", "_").strip("_") or inner[0], folded(folder))
        )
    folders, names = {_plain(photo.subject) for photo in photos}, Counter(photo.label for photo in photos)
    if len(folders & set(ACTIONS)) > len(names.keys() & set(ACTIONS)):
        return [replace(photo, label=photo.subject, subject=photo.label) for photo in photos]
    if len(names) > max(len(ACTIONS) + 1, len(folders)) and not names.keys() & set(ACTIONS):
        raise ValueError(f"{root} has {len(folders)} folders but {len(names)} names of photos: {_LAYOUT}")
    return photos


def _plain(name: str) -> str:
    """`Show teeth`, `show-teeth` and `SHOW_TEETH` are one action."""
    return re.sub(r"[\s_-]+", "_", folded(name)).strip("_")
