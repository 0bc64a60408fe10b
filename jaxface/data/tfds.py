"""A prepared tensorflow-datasets folder, read without TensorFlow. Needs the `tfds` extra."""

import hashlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from jaxface.data.records import ClassedPhoto, LabelledFace, LabelledPhoto
from jaxface.io.photos import to_rgb

_LARGE_POSES, _AFLW2000 = "landmarks_2d", "landmarks_68_3d_xy_normalized"
"""Features of `the300w_lp` and `aflw2k3d`. Their builders divide by the image's size points that count from 1."""
_JAW = tuple(range(17))


def is_tfds(root: Path) -> bool:
    return (root / "dataset_info.json").exists()


class TfdsSet:
    """The `train` or the `test` part. A record's `path` only names its example; `read` gives the pixels for it."""

    def __init__(self, root: Path, part: str) -> None:
        try:
            import tensorflow_datasets
        except ImportError:
            raise ValueError(f"{root} is a tensorflow-datasets folder; install jaxface's tfds extra") from None
        tfds: Any = tensorflow_datasets
        builder = tfds.builder_from_directory(root.resolve())
        names = [part, "validation"] * (part == "test") + ["train", *builder.info.splits]
        self._splits = [name for name in dict.fromkeys(names) if name in builder.info.splits]
        self._root, self._features, self._kinds = root, builder.info.features, tfds.features
        self._image = self._key("image", self._of_kind(self._kinds.Image))
        if builder.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
            raise ValueError(f"{root} cannot be read without TensorFlow; prepare it with file_format='array_record'")
        undecoded = {self._image: tfds.decode.SkipDecoding()}
        self._pixels = {split: builder.as_data_source(split) for split in self._splits}
        self._labels = {split: builder.as_data_source(split, decoders=undecoded) for split in self._splits}

    def read(self, path: Path) -> np.ndarray:
        return to_rgb(self._pixels[path.parent.name][int(path.name)][self._image])

    def classed_photos(self, attribute: str | None = None) -> list[ClassedPhoto]:
        """From the `ClassLabel` feature, or from one of the `attributes`; and the subject if there is one."""
        if attribute is not None or ("attributes" in self._features and not self._of_kind(self._kinds.ClassLabel)):
            key = self._attribute(attribute)
            return [
                ClassedPhoto(name, key if example["attributes"][key] else f"not_{key}", _subject(example))
                for name, example in self._examples()
            ]
        key, photos = self._key("label", self._of_kind(self._kinds.ClassLabel)), []
        for name, example in self._examples():
            if example[key] < 0:
                raise ValueError(f"{name} has no label")
            photos.append(ClassedPhoto(name, self._features[key].int2str(int(example[key])), _subject(example)))
        return photos

    def labelled_faces(self, *, catalogue: bool = True) -> list[LabelledFace]:
        """From the feature of shape (68, 2): x and y in pixels, or all from 0 to 1 as shares of the image.

        With `catalogue`, `the300w_lp` and `aflw2k3d` are told by their features, and read as their makers meant.
        """
        fitting = [name for name, feature in self._features.items() if feature.shape == (68, 2)]
        if catalogue and _AFLW2000 in fitting:  # the jaw of a 3D shape goes behind the cheek, not along the silhouette
            return [
                LabelledFace(name, name.name, example[_AFLW2000] * self._size(example) - 1, unreliable=_JAW)
                for name, example in self._examples()
            ]
        if catalogue and _LARGE_POSES in fitting and "shape_params" in self._features:
            return [
                LabelledFace(name, _warped_face(example), example[_LARGE_POSES] * self._size(example) - 1)
                for name, example in self._examples()
            ]
        key, faces = self._key("landmarks", fitting, "68 landmarks"), []
        for name, example in self._examples():
            points = np.asarray(example[key], np.float32)
            if np.abs(points).max() < 2:
                points = points * self._size(example) - 0.5
            faces.append(LabelledFace(name, str(example.get("subject", name.name)), points))
        return faces

    def labelled_photos(self) -> list[LabelledPhoto]:
        """From a sequence with a `bbox`. A split without any, like WIDER FACE's `test`, gives way to the next."""
        fitting = [key for key in self._of_kind(self._kinds.Sequence) if "bbox" in self._parts(key)]
        key, photos = self._key("faces", fitting, "boxes"), []
        for split in self._splits:
            photos = [self._with_boxes(name, example, key) for name, example in self._examples(split)]
            if any(len(photo.boxes) for photo in photos) or split == "train":
                break
        return photos

    def _with_boxes(self, name: Path, example: Any, key: str) -> LabelledPhoto:
        shares = np.reshape(example[key]["bbox"], (-1, 4))[:, [1, 0, 3, 2]]
        boxes = shares * np.tile(self._size(example), 2) - 0.5
        good = (boxes[:, 2:] > boxes[:, :2]).all(axis=1) & ~np.asarray(example[key].get("invalid", False), bool)
        return LabelledPhoto(name, name.name, boxes[good], doubtful=boxes[~good])

    def _examples(self, split: str | None = None) -> Iterator[tuple[Path, Any]]:
        split = split or self._splits[0]
        return ((self._root / split / str(index), example) for index, example in enumerate(self._labels[split]))

    def _size(self, example: Any) -> np.ndarray:
        """The image's width and height, from its header."""
        return np.array(Image.open(io.BytesIO(example[self._image])).size, np.float32)

    def _attribute(self, wanted: str | None) -> str:
        names = {name.casefold(): name for name in self._parts("attributes")}
        if not names:
            raise ValueError(f"{self._root} has no attributes to choose {wanted!r} from")
        if wanted is None or wanted.casefold() not in names:
            got = "" if wanted is None else f"; got {wanted!r}"
            raise ValueError(f"--attribute must name a label of {self._root}: {', '.join(names.values())}{got}")
        return names[wanted.casefold()]

    def _parts(self, key: str) -> list[str]:
        """The names in a feature that is a dictionary, or a sequence of them."""
        shape = self._features[key].shape if key in self._features else None
        return list(shape) if isinstance(shape, dict) else []

    def _of_kind(self, kind: type) -> list[str]:
        return [name for name, feature in self._features.items() if isinstance(feature, kind)]

    def _key(self, usual: str, fitting: list[str], content: str = "") -> str:
        if usual not in fitting and len(fitting) != 1:
            features = ", ".join(self._features)
            raise ValueError(f"{self._root} has no single feature for the {content or usual}; it has {features}")
        return usual if usual in fitting else fitting[0]


def _subject(example: Any) -> str:
    celeb_a = example["identity"] if isinstance(example.get("identity"), dict) else {}
    return str(example.get("subject", celeb_a.get("Identity_No", "")))


def _warped_face(example: Any) -> str:
    """300W-LP's examples have no names. The warps of one photo are told by the 3D shape that they were made with."""
    return hashlib.sha256(example["shape_params"].tobytes()).hexdigest()[:16]
