"""Decoding a video stream so that every frame is accounted for: its time, and whether it was lost."""

import math
import statistics
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise, repeat, takewhile
from pathlib import Path
from typing import NamedTuple

import av
from av.error import FFmpegError
from av.video.frame import PictureType

from jaxface.io.decoding.clock import Clock, frames_within
from jaxface.io.decoding.containers import OpenVideo
from jaxface.io.decoding.losses import Ending
from jaxface.io.decoding.packets import Packets, Piece
from jaxface.io.errors import MediaError

DAMAGED, MISSING = "the frame is damaged", "the frame is missing"

_NOT_DECODED = "the frame is before the start"
_REPEAT_BYTES = 128
"""A packet that says "the same picture again" is no larger."""
_OPENING_FRAMES = 8
_LOOK_AHEAD = 16
"""Frames are stored at most this far out of order."""
_HELD_BYTES = 200_000_000
_REPORTS_DAMAGE = {"h264", "mpeg1video", "mpeg2video", "mpeg4"}


class Timed(NamedTuple):
    time_s: float
    """From the first frame."""
    frame: av.VideoFrame | str
    """Or why there is none."""


@dataclass(slots=True)
class _Awaited:
    """A frame whose packet has been seen, and whose picture has not."""

    order: int
    time: float
    is_tiny: bool
    fault: str | None = None


class Timeline:
    """Iterates over every frame. After the good frames of a clip that is cut short, it raises.

    Frames well before `start_s` are counted from their packets, and come without being decoded.
    """

    def __init__(self, video: OpenVideo, path: Path, start_s: float = 0) -> None:
        self._path, self._start_s, self._codec = path, start_s, video.stream.codec_context
        self._packets = Packets(video)
        self._ledger = self._packets.ledger
        self._clock = Clock(self._packets.tick, self._packets.period)
        self._awaited: dict[int, _Awaited] = {}
        self._times_are_reordered = False
        self._suspects: set[int] = set()
        """The places, in stored order, where something may have been lost."""
        self._late_gaps = _LOOK_AHEAD if video.kind == "mpeg" else 0
        """Where only some packets carry a time, a gap shows at the next of those."""
        self._has_failed = False
        self._sent = self._last_shown = self._decoded = 0
        self._picture: av.VideoFrame | None = None

    def __iter__(self) -> Iterator[Timed]:
        was_decoding = True
        for order, piece, decoding in self._looking_ahead(self._plan()):
            if was_decoding and not decoding:
                yield from self._drain()
                self._codec.flush_buffers()
            self._sent, was_decoding = order, decoding
            if decoding:
                yield from self._decode(piece.packet)
            elif order in self._awaited:
                yield from self._show(self._awaited.pop(order), _NOT_DECODED)
        yield from self._finish()

    def _plan(self) -> Iterator[tuple[Piece, bool]]:
        """Each piece, and whether to decode it. The opening is, since it says where the clip's time begins."""
        pieces = iter(self._packets)
        for piece in pieces:
            yield piece, True
            if self._start_s and self._decoded >= _OPENING_FRAMES:
                yield from self._seek(pieces, self._clock.ticks(self._start_s))
                break
        yield from zip(pieces, repeat(True))

    def _seek(self, pieces: Iterator[Piece], start: float) -> Iterator[tuple[Piece, bool]]:
        """Up to the start. Decoding begins two key frames before it, since one does not always refresh the picture."""
        held, last_key, size = list[Piece](), 0, 0
        for piece in pieces:
            held.append(piece)
            size += piece.packet.size if piece.packet else 0
            if piece.time >= start:
                break
            if piece.is_frame and piece.packet and piece.packet.is_keyframe:
                yield from zip(held[:last_key], repeat(self._is_in_doubt(held)))
                held = held[last_key:]
                last_key, size = len(held) - 1, 0
            elif size > _HELD_BYTES:
                yield from zip(held, repeat(True))
                held, last_key, size = [], 0, 0
        yield from zip(held, repeat(True))

    def _is_in_doubt(self, pieces: list[Piece]) -> bool:
        """Whether it takes the decoder to number these as it would in a run through the whole clip."""
        if any(piece.near_loss for piece in pieces):
            return True
        if not self._ledger.needs_decoder:
            return False
        times = sorted(piece.time for piece in pieces[:-1] if piece.is_frame)
        steps = [later - earlier for earlier, later in pairwise(times)]
        return bool(steps) and frames_within(max(steps), statistics.median_low(steps) or self._packets.period) > 0

    def _looking_ahead(self, plan: Iterator[tuple[Piece, bool]]) -> Iterator[tuple[int, Piece, bool]]:
        """The same with their order, each after the frames that might be shown before it are awaited too."""
        window, previous = deque[tuple[int, Piece, bool]](), -math.inf
        for order, (piece, decoding) in enumerate(plan):
            if piece.near_loss:
                self._has_failed = True
                self._suspects.add(order)
            if piece.is_frame:
                self._times_are_reordered |= piece.time < previous
                self._clock.expect(previous := piece.time)
                is_tiny = piece.packet is not None and piece.packet.size <= _REPEAT_BYTES
                self._awaited[order] = _Awaited(order, piece.time, is_tiny)
            window.append((order, piece, decoding))
            if len(window) > _LOOK_AHEAD:
                yield window.popleft()
        yield from window

    def _decode(self, packet: av.Packet | None) -> Iterator[Timed]:
        if packet is None:
            self._fail(MISSING)
        # A broadcast's packet also counts as corrupt where two sound recordings were joined.
        elif packet.is_corrupt and not (self._packets.is_broadcast and self._codec.name in _REPORTS_DAMAGE):
            self._fail(DAMAGED)
        else:
            packet.pts, packet.dts = self._sent, None  # the frame will carry this out of the decoder
            yield from self._receive(packet)

    def _fail(self, fault: str) -> None:
        """The packet's frame stays awaited, and is given up when a later frame comes out."""
        # A broadcast may begin anywhere, and nothing can be decoded before its first key frame.
        self._has_failed |= self._decoded > 0 or not self._packets.is_broadcast
        if self._sent in self._awaited:
            self._awaited[self._sent].fault = fault
        if self._has_failed and self._ledger.needs_decoder:
            self._suspects.add(self._sent)

    def _receive(self, packet: av.Packet | None) -> Iterator[Timed]:
        try:
            frames = self._codec.decode(packet)
        except FFmpegError:
            self._fail(DAMAGED)
            return
        for frame in frames:
            own = self._awaited.pop(next(iter(self._awaited), 0) if frame.pts is None else frame.pts, None)
            if own is None:  # it came too late, and has had its row
                continue
            if frame.is_corrupt and self._ledger.needs_decoder:
                self._suspects.add(own.order)
            self._has_failed |= frame.is_corrupt
            yield from self._give_up(self._overtaken_by(own, frame))
            self._decoded += 1
            yield from self._show(own, DAMAGED if frame.is_corrupt or own.fault else frame)

    def _overtaken_by(self, own: _Awaited, frame: av.VideoFrame) -> list[_Awaited]:
        """The frames that would have come out before this one."""
        if self._times_are_reordered:
            earlier = [other for other in self._awaited.values() if other.time < own.time]
            return [other for other in earlier if other.order <= self._sent or self._has_failed]
        # The times are in stored order, so they do not tell. A B-frame overtakes the few frames that it refers to.
        earlier = [other for other in self._awaited.values() if other.order < own.order]
        held = self._codec.reorder_depth if frame.pict_type == PictureType.B else 0
        return earlier[: max(0, len(earlier) - held)]

    def _give_up(self, frames: Iterable[_Awaited]) -> Iterator[Timed]:
        """The rows of packets for which the decoder gave no picture."""
        for awaited in sorted(frames, key=lambda awaited: awaited.time):
            del self._awaited[awaited.order]
            if awaited.is_tiny and not awaited.fault and self._picture:
                yield from self._show(awaited, self._picture)
            elif self._has_failed or self._decoded >= (1 if self._packets.has_shown_times else _OPENING_FRAMES):
                if self._ledger.needs_decoder:
                    self._suspects.add(awaited.order)
                yield from self._show(awaited, awaited.fault or DAMAGED)
            else:  # it refers to frames before the clip, and no player shows it
                self._clock.drop()

    def _drain(self) -> Iterator[Timed]:
        yield from self._receive(None)
        yield from self._give_up(other for other in self._awaited.values() if other.order <= self._sent)

    def _finish(self) -> Iterator[Timed]:
        step_s = float(self._clock.usual_step() * self._packets.tick)
        ending = self._ledger.ending(step_s) or (Ending(cut=False) if self._packets.stuck else None)
        if ending is None:
            yield from self._drain()
            return
        self._suspects.add(self._sent)
        if ending.cut:
            # Frames are stored out of order, so the last ones may lie beyond a gap.
            if self._packets.has_shown_times:
                yield from takewhile(lambda timed: not isinstance(timed.frame, str), self._drain())
            detail = f": its header promises {ending.promised_s:.2f} s" if ending.promised_s else ""
            raise MediaError(self._path, f"the video is cut short{detail}")
        yield from self._drain()
        yield from (Timed(time_s, MISSING) for time_s in self._clock.run_on(max(1, round(ending.missing_s / step_s))))
        if not ending.missing_s:
            raise MediaError(self._path, "the rest of the video is unreadable")

    def _show(self, awaited: _Awaited, frame: av.VideoFrame | str) -> Iterator[Timed]:
        """The frame at the next time that is due, after those that were lost before it."""
        *lost, time_s = self._clock.advance(self._is_suspect(awaited.order) or self._is_suspect(self._last_shown))
        self._last_shown, self._picture = awaited.order, None if isinstance(frame, str) else frame
        yield from (Timed(lost_s, MISSING) for lost_s in lost)
        yield Timed(time_s, frame)

    def _is_suspect(self, order: int) -> bool:
        if not self._suspects:
            return False
        reach = 2 + 2 * self._codec.reorder_depth
        return not self._suspects.isdisjoint(range(order - reach - self._late_gaps, order + reach + 1))
