"""The text on a drawing, placed where it covers no face and no other text."""

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxface.io.results import FaceRecord

_WHITE, _PANEL = (255, 255, 255), (16, 20, 28, 200)
_LEAST_HEIGHT, _DETAILED_FROM, _CROWD = 10, 48, 8
_MOST_WIDTHS = 2.5
"""In a crowd, a label that is wider than so many of its face could be taken for a neighbour's."""

Colour = tuple[int, int, int]


class Label(NamedTuple):
    text: str
    height: int
    """Of the letters."""
    box: np.ndarray


def draw_labels(image: np.ndarray, faces: Sequence[FaceRecord], colours: Sequence[Colour], caption: str) -> None:
    """In place. The caption stands in the top left corner."""
    size, taken = (image.shape[1], image.shape[0]), []
    if caption:
        height = max(_LEAST_HEIGHT, round(max(size) / 60))
        taken.append(np.array([0, 0, *_extent(caption, height)]))
        _draw(image, Label(caption, height, taken[0]), None)
    for label, colour in zip(place_labels(faces, size, taken), colours, strict=True):
        if label:
            _draw(image, label, colour)


def place_labels(
    faces: Sequence[FaceRecord], size: tuple[int, int], taken: Sequence[np.ndarray] = ()
) -> list[Label | None]:
    """For each face, the longest text that finds room beside its box in a picture of `size` (width, height).

    Where none does, the face's number stands in a corner of its own box, unless another label is there.
    """
    texts = np.array([*taken, *np.zeros((len(faces), 4))]).reshape(-1, 4)
    boxes, labels = np.reshape([face.box for face in faces], (-1, 4)), []
    for index, face in enumerate(faces):
        height = round(np.clip(face.size / 9, _LEAST_HEIGHT, max(_LEAST_HEIGHT, max(size) / 40)))
        others = np.delete(boxes, index, axis=0)
        offers = _offers(face, height, size, crowded=len(faces) > _CROWD)
        free = (x for x, beside in offers if not _meets(x.box, texts) and not (beside and _meets(x.box, others)))
        labels.append(label := next(free, None))
        if label:
            texts[len(taken) + index] = label.box
    return labels


def _offers(face: FaceRecord, height: int, size: tuple[int, int], *, crowded: bool) -> Iterator[tuple[Label, bool]]:
    """Labels from the best to the worst, and whether each is beside the face."""
    (x0, y0, x1, y1), gap = face.box, 0.4 * height

    def label(text: str, left: float, top: float) -> Label:
        wide, high = _extent(text, height)
        left, top = max(0, min(left, size[0] - wide)), max(0, min(top, size[1] - high))
        return Label(text, height, np.array([left, top, left + wide, top + high]))

    for text in _texts(face, crowded=crowded):
        wide, high = _extent(text, height)
        if crowded and wide > _MOST_WIDTHS * face.size and text != str(face.face):
            continue
        if y1 + gap + high <= size[1]:
            yield label(text, (x0 + x1 - wide) / 2, y1 + gap), True
        if y0 - gap - high >= 0 or not crowded:
            yield label(text, (x0 + x1 - wide) / 2, y0 - gap - high), True
    wide, high = _extent(number := str(face.face), height)
    for left, top in (x0, y0), (x1 - wide, y0), (x0, y1 - high), (x1 - wide, y1 - high):
        yield label(number, left, top), False


def _texts(face: FaceRecord, *, crowded: bool) -> Iterator[str]:
    cells = face.cells
    if face.size >= _DETAILED_FROM and not crowded:
        text = f"{face.face}  {face.expression_text}".strip()
        if "mouth_state" in cells:
            text += f"\nmouth {cells['mouth_state']}"
        if "yaw_deg" in cells:
            text += "\n" + "  ".join(f"{name} {round(cells[f'{name}_deg'])}°" for name in ("yaw", "pitch", "roll"))
        yield text
    yield f"{face.face}  {cells.get('expression', '')}".strip()
    yield str(face.face)


def _meets(box: np.ndarray, boxes: np.ndarray) -> bool:
    return bool((np.maximum(box[:2], boxes[:, :2]) < np.minimum(box[2:], boxes[:, 2:])).all(axis=1).any())


@functools.cache
def _font(height: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(height)


@functools.lru_cache(maxsize=1024)
def _extent(text: str, height: int) -> tuple[float, float]:
    """The width and height of a text's panel."""
    pen = ImageDraw.Draw(Image.new("RGB", (1, 1)))
    _, _, wide, high = pen.multiline_textbbox((0, 0), text, _font(height), spacing=height / 4)
    return wide + 0.8 * height, high + 0.8 * height


def _draw(image: np.ndarray, label: Label, outline: Colour | None) -> None:
    """Pillow gets only the pixels under the label: copying a large image there and back takes longer than drawing."""
    x0, y0, x1, y1 = label.box.astype(int)
    part, box, pad = image[y0 : y1 + 2, x0 : x1 + 2], label.box - [x0, y0, x0, y0], 0.4 * label.height
    pen, (left, top) = ImageDraw.Draw(picture := Image.fromarray(part), "RGBA"), box[:2]
    pen.rounded_rectangle(tuple(box), pad, _PANEL, outline)
    pen.multiline_text((left + pad, top + 0.8 * pad), label.text, _WHITE, _font(label.height), spacing=label.height / 4)
    part[...] = picture
