"""The result for one image."""

import html
import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import field, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jaxtyping import Bool, Float

from jaxface import ops
from jaxface.io.columns import Column, cells_by_name
from jaxface.io.results import BOX_COLUMNS, FRAME_COLUMNS, POINT_COLUMNS, FaceRecord, around_the_points
from jaxface.stages.protocols import Head, Outputs
from jaxface.stages.pytrees import STATIC, is_traced, pytree
from jaxface.stages.steps import Measurement, joined

if TYPE_CHECKING:
    import pandas

Array = np.ndarray | jax.Array
"""A NumPy array from `analyze`, a JAX array from a `Model`."""

_SHOWN_FACES, _SHOWN_COLUMNS = 20, 30


@pytree
class Faces:
    """A pytree with one entry for each face, best first. Coordinates are pixels of the upright image.

    It is indexed like an array along its first axis: `faces[0]` is one face without that axis, `faces[mask]` some of
    them, and iterating gives each in turn. After `jax.vmap` the first axis is the image.

    >>> len(faces), faces[0].landmarks.shape, len(faces[faces.scores > 0.9])
    (1, (68, 2), 1)
    """

    boxes: Float[Array, "*n 4"]
    """(N, 4): x0, y0, x1, y1 around the landmarks and the forehead, within the image."""
    scores: Float[Array, " *n"]
    """(N,): confidence from 0 to 1."""
    landmarks: Float[Array, "*n 68 2"]
    """(N, 68, 2) in iBUG order. Points of a face that the border cuts may lie outside the image."""
    landmark_confidence: Float[Array, "*n 68"]
    """(N, 68): the chance that each point lies within 4% of the face's side from where a person would mark it."""
    outputs: Mapping[str, Array]
    """Every head's arrays by name, each (N, ...)."""
    valid: Bool[Array, " *n"]
    """(N,): which of a `Model`'s slots hold a face; the others hold zeros. All true from `analyze` and `measure`."""
    overflow: Bool[Array, "..."]
    """(): true when a `Model` had more candidates than slots, so that faces may be missing."""
    columns: tuple[Column, ...] = field(metadata=STATIC)
    """How `outputs` stand in a table."""

    @property
    def pose(self) -> ops.Pose:
        """`yaw_deg`, `pitch_deg` and `roll_deg`, each (N,)."""
        return ops.Pose(*(self._output(name, "pose") for name in ops.Pose._fields))

    @property
    def mouth_state(self) -> Array:
        """(N,): 0 closed, 1 parted, 2 open."""
        return self._output("mouth_state", "mouth")

    @property
    def mouth_ratio(self) -> Array:
        """(N,): the gap between the inner lips over that between the outer ones."""
        return self._output("mouth_ratio", "mouth")

    @property
    def expression_probs(self) -> Array:
        """(N, classes), in the order of `expression_classes`."""
        return self._output("expression_probs", "expression")

    @property
    def blendshapes(self) -> dict[str, Array]:
        """Each (N,), from 0 to 1, under ARKit's names. Those of a hidden part are guesses.

        >>> bool(faces.blendshapes["mouthSmileLeft"][0] > 0.5)
        True
        """
        self._output("bs_mouth", "blendshapes")
        columns = [column for column in self.columns if column.output.startswith("bs_")]
        return {name[3:]: self.outputs[c.output][..., place] for c in columns for place, name in enumerate(c.names)}

    @property
    def expression_classes(self) -> tuple[str, ...]:
        """The names of the classes. They describe how a face looks, not what the person feels."""
        return self._words("expression_probs", "expression").labels

    @property
    def expression_names(self) -> list[str]:
        """The `expression` column, for each valid face. Not for use under `jit`."""
        return [word for [word] in self._words("expression_probs", "expression").cells(self._found().outputs)]

    @property
    def mouth_state_names(self) -> list[str]:
        """The `mouth_state` column, for each valid face. Not for use under `jit`."""
        return [word for [word] in self._words("mouth_state", "mouth").cells(self._found().outputs)]

    def to_pandas(self) -> "pandas.DataFrame":
        """A row for each valid face, with the command's columns from `face` on, unrounded. Needs the `pandas` extra.

        After `jax.vmap`, a first column `image` tells the images apart.

        >>> faces.to_pandas()[["face", "mouth_state", "expression"]]
           face mouth_state expression
        0     0        open  happiness
        """
        try:
            import pandas
        except ImportError:
            raise ImportError("to_pandas needs pandas: install it, or jaxface with its `pandas` extra") from None
        found = self._found()
        cells = cells_by_name(self.columns, found.outputs)
        points = np.hstack([found.landmarks[..., 0], found.landmarks[..., 1], found.landmark_confidence])
        before, after = ({name: cells[name] for name in names} for names in around_the_points(list(cells)))
        table = {**self._where(found), **before, **dict(zip(POINT_COLUMNS, points.T, strict=True)), **after}
        for column in (column for column in self.columns if column.shown_if and not column.labels):
            table |= {name: np.array(table[name], float) for name in column.names}  # empty cells become NaN
        return pandas.DataFrame(table)

    def draw(self, image: Any, ids: Iterable[int] | None = None) -> np.ndarray:
        """A uint8 RGB copy of `image`, which is any photo that `analyze` takes, drawn as the command's `--draw` does.

        `ids` number the valid faces, such as a `Frame`'s.

        >>> faces.draw(image).shape
        (512, 512, 3)
        """
        from jaxface.io.drawing import draw_faces  # the stages themselves need neither OpenCV nor Pillow
        from jaxface.io.photos import to_rgb

        if np.ndim(self.valid) > 1:
            raise ValueError(
                "these are the faces of a batch of images; draw those of one, as in faces[0].draw(images[0])"
            )
        return np.array(draw_faces(to_rgb(image), self.records(ids)))

    def records(self, ids: Iterable[int] | None = None) -> list[FaceRecord]:
        found: Any = self._found()
        cells = cells_by_name(self.columns, found.outputs, rounded=True)
        arrays = range(len(found)) if ids is None else ids, found.scores, found.boxes, found.landmarks
        return [
            FaceRecord(
                int(face),
                float(score),
                box,
                points,
                found.landmark_confidence[row],
                {n: c[row] for n, c in cells.items()},
            )
            for row, (face, score, box, points) in enumerate(zip(*arrays, strict=True))
        ]

    def __len__(self) -> int:
        return len(self.scores)

    def __bool__(self) -> bool:
        return bool(np.size(self.scores))

    def __getitem__(self, index: Any) -> "Faces":
        if isinstance(index, str):
            raise TypeError(f"faces are indexed by position; for an output use faces.outputs[{index!r}]")
        if any(part is ... for part in (index if isinstance(index, tuple) else [index])):
            raise IndexError(
                "the fields of Faces differ in their last axes, so index the first ones, as in faces[:, 0]"
            )
        index = np.asarray(index, int if not index else None) if isinstance(index, list) else index
        if isinstance(index, int | np.integer) and not -len(self) <= index < len(self):
            raise IndexError(f"there is no entry {index} among {len(self)}")  # JAX would give the last one
        overflow = self.overflow
        if np.ndim(overflow):
            per_face = isinstance(index, tuple) or np.ndim(index if not isinstance(index, slice) else 0) > 1
            overflow = overflow.any() if per_face else overflow[index]
        return replace(jax.tree.map(lambda part: part[index], replace(self, overflow=None)), overflow=overflow)

    def __iter__(self) -> Iterator["Faces"]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        outputs = textwrap.shorten(f"outputs: {', '.join(self.outputs) or 'none'}", 96, placeholder=" ...")
        if not self._is_concrete():
            return f"Faces(slots of shape {getattr(self.scores, 'shape', None)}; {outputs})"
        faces = self._found().records()
        lines = [f"Faces({len(faces)} found; {outputs})"]
        for face in faces[:3]:
            yaw = f"yaw {face.cells['yaw_deg']:.0f}" if "yaw_deg" in face.cells else ""
            mouth = f"mouth {face.cells['mouth_state']}" if "mouth_state" in face.cells else ""
            parts = (
                f"score {face.score:.2f}",
                f"box {face.box.round().astype(int).tolist()}",
                yaw,
                mouth,
                face.expression_text,
            )
            lines.append(f"  {face.face}: {', '.join(filter(None, parts))}")
        return "\n".join(lines + [f"  and {len(faces) - 3} more"] * (len(faces) > 3))

    def _repr_html_(self) -> str | None:
        if not self._is_concrete():
            return None
        found = self._found()
        table = {**self._where(found), **cells_by_name(self.columns, found.outputs)}
        names, rows = list(table)[:_SHOWN_COLUMNS], range(min(len(found), _SHOWN_FACES))
        head = "".join(f"<th>{html.escape(name)}</th>" for name in names)
        body = "".join(f"<tr>{''.join(f'<td>{_shown(table[name][row])}</td>' for name in names)}</tr>" for row in rows)
        note = f"{len(found)} found. <code>to_pandas()</code> gives every face and column."
        return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table><p>{note}</p>"

    def _is_concrete(self) -> bool:
        arrays = all(isinstance(leaf, Array | np.generic) for leaf in jax.tree.leaves(self))
        return arrays and not is_traced(self) and getattr(self.valid, "dtype", None) == np.bool_

    def _found(self) -> "Faces":
        """The valid faces along one axis, as NumPy arrays."""
        if isinstance(self.valid, np.ndarray) and self.valid.ndim == 1 and self.valid.all():
            return self
        valid = np.asarray(self.valid)
        return replace(
            jax.tree.map(lambda part: np.asarray(part)[valid], replace(self, overflow=None)), overflow=np.False_
        )

    def _where(self, found: "Faces") -> dict[str, Any]:
        *images, slots = np.nonzero(np.atleast_1d(np.asarray(self.valid)))
        where = {"image": np.ravel_multi_index(images, self.valid.shape[:-1])} if images else {}
        return where | dict(zip(BOX_COLUMNS, (slots, found.scores, *found.boxes.T), strict=True))

    def _output(self, name: str, head: str) -> Any:
        if name not in self.outputs:
            raise AttributeError(f"these faces have no {name}: their model has no {head!r} head")
        return self.outputs[name]

    def _words(self, name: str, head: str) -> Column:
        self._output(name, head)
        if (found := next((c for c in self.columns if c.output == name and c.labels), None)) is None:
            raise AttributeError(f"the head that gave {name} declares no Column with labels for it")
        return found


def _shown(cell: Any) -> str:
    return "" if cell is None else html.escape(f"{cell:.2f}" if isinstance(cell, float | np.floating) else str(cell))


def columns_of(heads: Mapping[str, Head], outputs: Mapping[str, Outputs]) -> tuple[Column, ...]:
    """What each head declares for its stacked `outputs`, and a column for each value of its other outputs."""
    columns = []
    for name, head in heads.items():
        declared, arrays = getattr(head, "columns", ()), outputs[name]
        for column in declared:
            if (array := arrays.get(column.output)) is None or not column.fits(array.shape[1:], array.dtype):
                given = ", ".join(f"{key} {value.dtype}{value.shape[1:]}" for key, value in arrays.items())
                raise ValueError(f"the head {name!r} gives {given}, which {column} does not fit")
        columns += declared
        for output in (output for output in arrays if all(column.output != output for column in declared)):
            several = tuple(f"{output}_{place}" for place in range(math.prod(arrays[output].shape[1:])))
            columns.append(Column(output, several if arrays[output].ndim > 1 else (output,)))
    names = Counter([*FRAME_COLUMNS, *BOX_COLUMNS, *POINT_COLUMNS, *(n for column in columns for n in column.names)])
    if max(names.values()) > 1:
        raise ValueError(f"a table would have two columns named {names.most_common(1)[0][0]!r}; rename that output")
    return tuple(columns)


def assemble(measured: Measurement, columns: tuple[Column, ...], size: tuple[int, ...], xp: ModuleType) -> Faces:
    """Stacked measurements from an image of `size` (rows, columns) as `Faces`, in `numpy` or `jax.numpy`."""
    return Faces(
        boxes=xp.clip(measured.box, 0, np.array([[size[1] - 1, size[0] - 1] * 2], np.float32)),
        scores=measured.score,
        landmarks=measured.landmarks,
        landmark_confidence=measured.landmark_confidence,
        outputs=joined(measured.outputs),
        valid=xp.ones(len(measured.score), bool),
        overflow=xp.zeros((), bool),
        columns=columns,
    )
