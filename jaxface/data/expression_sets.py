"""Photos with a class each: a folder for each class, a `labels.csv`, CK+ or RAF-DB."""

import re
import unicodedata
from collections import Counter
from pathlib import Path

from jaxface.data.records import ClassedPhoto, photos_in
from jaxface.io.table_reader import read_table

_CK_CLASSES = ("neutral", "anger", "contempt", "disgust", "fear", "happiness", "sadness", "surprise")
_CK_NAME = re.compile(r"(S\d{3})_\d{3}_\d{8}")
_PART = re.compile(r"(train(ing)?|test(ing)?|val(id|idation)?|dev)[ _-]?(set|data)?")
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|[A-Z/0]+[!?])")
_RAF_CLASSES = ("surprise", "fear", "disgust", "happiness", "sadness", "anger", "neutral")
_RAF_LIST = "EmoLabel/list_patition_label.txt"


def read_expression_set(root: Path, part: str) -> list[ClassedPhoto]:
    """Whichever layout `root` has. `part`, `train` or `test`, matters only where the set has both."""
    if table := find_table(root):
        return read_labels(table)
    if (root / _RAF_LIST).exists():
        return read_raf_db(root, part)
    if (root / "cohn-kanade-images").is_dir():
        return read_ck_plus(root)
    return read_class_folders(root)


def find_table(root: Path) -> Path | None:
    if table := next((path for path in sorted(root.iterdir()) if path.name.lower() == "labels.csv"), None):
        return table
    if near := [path for path in root.iterdir() if path.is_file() and path.name.lower().startswith("label")]:
        raise ValueError(f"{near[0]} looks like a table of labels; save it as CSV, under the name labels.csv")
    return None


def read_labels(table: Path) -> list[ClassedPhoto]:
    """Columns `path`, `label` and optionally `subject`. Letter case does not tell labels or subjects apart."""
    rows = list(read_table(table, ("path", "label")))
    photos, spellings = {}, _usual_spellings([row["label"] for _, row in rows])
    for line, row in rows:
        where = f"{table}, line {line}"
        if empty := [name for name in ("path", "label") if not row[name]]:
            raise ValueError(f"{where}: the {empty[0]} is empty")
        if _SPREADSHEET_ERROR.fullmatch(row["label"]):
            raise ValueError(f"{where}: the label is a spreadsheet's error, {row['label']}")
        if not (path := _find(table.parent, row["path"])):
            raise ValueError(f"{where}: there is no file {row['path']}")
        photo = ClassedPhoto(path, spellings[folded(row["label"])], folded(row.get("subject", "")), where)
        earlier_line, earlier = photos.setdefault(path.resolve(), (line, photo))
        if (earlier.label, earlier.subject) != (photo.label, photo.subject):
            raise ValueError(f"{where}: {row['path']} has another label or subject in line {earlier_line}")
    return sorted((photo for _, photo in photos.values()), key=lambda photo: photo.path)


def read_class_folders(root: Path) -> list[ClassedPhoto]:
    """Each subfolder is a class. Where all files are named as in CK+, the names give the subjects."""
    paths = photos_in(root)
    if loose := [path for path in paths if path.parent == root]:
        raise ValueError(f"{loose[0]} has no class: put photos in a folder for each class, or list them in labels.csv")
    labels = [path.relative_to(root).parts[0] for path in paths]
    parts = {match[0]: label for label in labels if (match := _PART.fullmatch(label.casefold()))}
    if len(parts) > 1:
        example = root / parts[min(parts, key=lambda name: not name.startswith("train"))]
        raise ValueError(f"{root} holds the parts of a data set, not classes; name one part, such as {example}")
    spellings, names = _usual_spellings(labels), [_CK_NAME.match(path.stem) for path in paths]
    subjects = [name[1] if name and all(names) else "" for name in names]
    return list(map(ClassedPhoto, paths, (spellings[folded(label)] for label in labels), subjects))


def read_ck_plus(root: Path, *, neutral: bool = False) -> list[ClassedPhoto]:
    """CK+ (Lucey et al.): the last three frames of each sequence that has a label, and with `neutral` its first.

    The CK+48 copy, a folder for each class, is read as it is.
    """
    if not (root / "cohn-kanade-images").is_dir():
        return [photo for photo in read_class_folders(root) if photo.subject]
    photos = []
    for file in sorted((root / "Emotion").glob("S*/*/S*_emotion.txt")):
        sequence = file.parent.relative_to(root / "Emotion")
        label = _numbered(_CK_CLASSES, file.read_text(), 0, str(file))
        frames = photos_in(root / "cohn-kanade-images" / sequence)
        photos += [ClassedPhoto(path, label, sequence.parts[0]) for path in frames[-3:]]
        photos += [ClassedPhoto(path, "neutral", sequence.parts[0]) for path in frames[:1] if neutral]
    return photos


def read_raf_db(root: Path, part: str) -> list[ClassedPhoto]:
    """RAF-DB's aligned faces with basic emotions (Li, Deng and Du)."""
    photos = []
    for number, line in enumerate((root / _RAF_LIST).read_text(encoding="utf-8-sig").splitlines(), 1):
        name, _, code = line.strip().partition(" ")
        if name.startswith(part):
            label = _numbered(_RAF_CLASSES, code, 1, f"{root / _RAF_LIST}, line {number}")
            photos.append(ClassedPhoto(root / "Image" / "aligned" / f"{Path(name).stem}_aligned.jpg", label))
    return photos


def _numbered(classes: tuple[str, ...], code: str, first: int, where: str) -> str:
    try:
        return dict(enumerate(classes, first))[float(code)]  # pyright: ignore[reportArgumentType]
    except (ValueError, KeyError):
        raise ValueError(
            f"{where}: {code.strip()!r} is not a class from {first} to {first + len(classes) - 1}"
        ) from None


def folded(text: str) -> str:
    """Without the differences of letter case, spacing and Unicode form."""
    return unicodedata.normalize("NFC", " ".join(text.split())).casefold()


def _usual_spellings(labels: list[str]) -> dict[str, str]:
    """The commonest spelling of each label; of equally common ones, the one with more lower case."""
    counts = Counter(" ".join(label.split()) for label in labels)
    return {folded(label): label for label in sorted(counts, key=lambda label: (counts[label], label))}


def _find(folder: Path, typed: str) -> Path | None:
    """The file as Windows would find it: with either slash, in any letter case."""
    for part in Path(typed.replace("\\", "/")).parts:
        if not (folder / part).exists() and folder.is_dir():
            alike = [path.name for path in folder.iterdir() if folded(path.name) == folded(part)]
            part = alike[0] if len(alike) == 1 else part
        folder /= part
    return folder if folder.is_file() else None
