"""A prepared tensorflow-datasets folder, read without TensorFlow. Needs the `tfds` extra."""

from pathlib import Path
from typing import Any

import numpy as np

from jaxface.data.records import ClassedPhoto, LabelledFace
from jaxface.io.photos import to_rgb


def is_tfds(root: Path) -> bool:
    return (root / "dataset_info.json").exists()


class TfdsSet:
    """One split. A record's `path` only names its example; `read` gives the pixels for it."""

    def __init__(self, root: Path, part: str) -> None:
        try:
            import tensorflow_datasets
        except ImportError:
            raise ValueError(f"{root} is a tensorflow-datasets folder; install jaxface's tfds extra") from None
        tfds: Any = tensorflow_datasets
        builder = tfds.builder_from_directory(root.resolve())
        names = [part, "validation"] * (part == "test") + ["train", *builder.info.splits]
        self._split = next(name for name in names if name in builder.info.splits)
        self._root, self._features, self._kinds = root, builder.info.features, tfds.features
        self._image = self._key("image", [k for k, f in self._features.items() if isinstance(f, self._kinds.Image)])
        if builder.info.file_format != tfds.core.FileFormat.ARRAY_RECORD:
            raise ValueError(f"{root} cannot be read without TensorFlow; prepare it with file_format='array_record'")
        self._pixels = builder.as_data_source(self._split)
        self._labels = builder.as_data_source(self._split, decoders={self._image: tfds.decode.SkipDecoding()})

    def read(self, path: Path) -> np.ndarray:
        return to_rgb(self._pixels[int(path.name)][self._image])

    def classed_photos(self) -> list[ClassedPhoto]:
        """From the `ClassLabel` feature, and `subject` if there is one."""
        key = self._key("label", [k for k, f in self._features.items() if isinstance(f, self._kinds.ClassLabel)])
        photos = []
        for index, example in enumerate(self._labels):
            if example[key] < 0:
                raise ValueError(f"{self._name(index)} has no label")
            label = self._features[key].int2str(int(example[key]))
            photos.append(ClassedPhoto(self._name(index), label, str(example.get("subject", ""))))
        return photos

    def labelled_faces(self) -> list[LabelledFace]:
        """From the feature of shape (68, 2): x and y in pixels, or all from 0 to 1 as shares of the image."""
        key = self._key("landmarks", [k for k, f in self._features.items() if f.shape == (68, 2)])
        faces = []
        for index, example in enumerate(self._labels):
            name, points = self._name(index), np.asarray(example[key], np.float32)
            if np.abs(points).max() < 2:
                points = points * np.array(self.read(name).shape[1::-1], np.float32) - 0.5
            faces.append(LabelledFace(name, str(example.get("subject", index)), points))
        return faces

    def _name(self, index: int) -> Path:
        return self._root / self._split / str(index)

    def _key(self, usual: str, fitting: list[str]) -> str:
        if usual not in fitting and len(fitting) != 1:
            raise ValueError(f"{self._root} has no single feature for the {usual}; it has {', '.join(self._features)}")
        return usual if usual in fitting else fitting[0]
