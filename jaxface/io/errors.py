"""Refusing a file."""

from pathlib import Path

MAX_PIXELS = 250_000_000
"""The largest photo or video frame that is decoded. The largest phone cameras give 200 million."""


class MediaError(ValueError):
    """A `ValueError` for a photo or video that cannot be read, or not to its end. It has `path` and `reason`.

    >>> try:
    ...     jaxface.analyze("missing.jpg")
    ... except jaxface.MediaError as error:
    ...     print(error.reason)
    there is no such local file or folder
    """

    def __init__(self, path: Path | str, reason: str, frame: int = 0) -> None:
        super().__init__(path, reason, frame)
        self.path, self.reason = path, reason
        self.frame = frame
        """The number of the first frame or page that could not be read."""

    def __str__(self) -> str:
        return f"{self.path}: {self.reason}"


def too_large(path: Path) -> MediaError:
    return MediaError(path, f"the image is over the limit of {MAX_PIXELS // 10**6} million pixels")


def require_content(path: Path) -> None:
    """Refuse anything but a local file with something in it."""
    try:
        if path.is_dir():
            next(path.iterdir(), None)
            raise MediaError(path, "this is a folder, not a file")
        if not path.stat().st_size:
            raise MediaError(path, "the file is empty")
    except FileNotFoundError:
        raise MediaError(path, "there is no such local file or folder") from None
    except OSError as error:
        raise MediaError(path, f"cannot open it: {error.strerror}") from error
