"""Giving a face the rows of the frames before the one in which it was taken up."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from jaxface.runtime.analyzer import Analyzer
from jaxface.stages.steps import Measurement
from jaxface.video.following import Judge, Tracked, bytes_of, sighting
from jaxface.video.identities import Track

_HELD_S, _HELD_FRAMES, HELD_BYTES = 1.1, 4, 150_000_000
"""A frame waits until both that time and that many frames have passed, or until the later ones fill the bytes."""
_MOST_FRAMES = 300
"""Damaged frames have no bytes, and a clip's times may stand still."""


def look_back(analyzer: Analyzer, groups: Iterable[Sequence[Tracked]]) -> Iterator[list[Tracked]]:
    """The same frames, later, with each face followed backward from where it was taken up or found again."""
    judge, held, size = Judge(analyzer), deque[Tracked](), 0
    before, numbers = set(), {}
    for group in groups:
        for frame, faces in group:
            for number in sorted(faces.keys() - before):
                _follow_back(judge, held, (frame, faces), number)
            held.append((frame, dict(faces)))
            before, size = set(faces), size + bytes_of(held[-1])
        ready = []
        while len(held) > 1 and (size > HELD_BYTES or _is_long(held)):
            size -= bytes_of(held[0])
            ready.append(_renumbered(held.popleft(), numbers))
        yield ready
    while held:
        yield [_renumbered(held.popleft(), numbers) for _ in range(min(len(held), _HELD_FRAMES))]


def _follow_back(judge: Judge, held: deque[Tracked], start: Tracked, number: int) -> None:
    """It stops where the face is gone, looks like someone else, or has a row already. Time runs backward in `track`."""
    frame, face = start[0], start[1][number]
    assert frame.pixels is not None
    track = Track(number, sighting(frame.pixels, face, -frame.time_s))
    least = 0 if face.score > judge.take_up_score else judge.photo_score  # a doubtful face may be a false box
    for frame, faces in reversed(held):
        if number in faces:
            return
        if frame.pixels is None:
            continue
        if (
            (face := judge.found_again(frame.pixels, face)) is None
            or face.score <= least
            or not _is_another(judge, face, faces)
        ):
            return
        seen = sighting(frame.pixels, face, -frame.time_s)
        if not track.fits(seen, unlike := track.unlike(seen)):
            return
        track.see(seen, unlike)
        faces[number] = face


def _is_another(judge: Judge, face: Measurement, faces: dict[int, Measurement]) -> bool:
    return len(judge.distinct([*faces.values(), face])) > len(faces)


def _renumbered(tracked: Tracked, numbers: dict[int, int]) -> Tracked:
    """Ids count in order of appearance, and a face may have appeared before one that was taken up sooner."""
    frame, faces = tracked
    renamed = {numbers.setdefault(number, len(numbers)): face for number, face in sorted(faces.items())}
    return frame, dict(sorted(renamed.items()))


def _is_long(held: deque[Tracked]) -> bool:
    return len(held) > (_HELD_FRAMES if held[-1][0].time_s - held[0][0].time_s > _HELD_S else _MOST_FRAMES)
