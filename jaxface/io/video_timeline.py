"""Decoding a video stream so that every frame is accounted for: its time, and whether it was lost."""

import bisect
import heapq
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.error import FFmpegError

from jaxface.io.errors import MediaError

Timed = tuple[Fraction, av.VideoFrame | None]
"""Seconds, and the frame; None stands for one that could not be decoded."""

_AVI_UNKNOWN_LENGTH = 2**30


class Timeline:
    """Iterates over the first video stream. After the good frames of a clip that is cut short, it raises."""

    def __init__(self, container: InputContainer, path: Path) -> None:
        self._container, self._path, self._stream = container, path, container.streams.video[0]
        self._is_avi = container.format.name == "avi"
        self._period = 1 / (self._stream.average_rate or self._stream.guessed_rate or Fraction(25))
        self._due: list[Fraction] = []
        """A heap of the times of the frames that went into the decoder and have not come out."""
        self._first: Fraction | None = None
        self._last: Fraction | None = None
        self._step = self._period
        self._packets = 0
        self._ends: dict[int, Fraction] = {}
        self._lead_in = Fraction(0)

    def __iter__(self) -> Iterator[Timed]:
        torn = False
        for packet in self._container.demux():
            if not packet.size or (time := self._time_of(packet)) is None or (torn := packet.is_corrupt):
                continue
            index, duration = packet.stream.index, (packet.duration or 0) * packet.time_base or self._period
            self._ends[index] = max(self._ends.get(index, time), time + duration)
            self._lead_in = max(self._lead_in, -time)
            if index == self._stream.index:
                self._packets += 1
                self._first = time if self._first is None else self._first
                if not packet.is_discard:
                    heapq.heappush(self._due, time)
                yield from self._decode(packet)
        promised = self._unkept_promise()
        if not (torn or promised):
            yield from self._decode(None)
            yield from ((time, None) for time in sorted(self._due))
            return
        # Frames are stored out of order, so the last ones may lie beyond a gap; their numbers would be wrong.
        previous, step = self._last, self._step
        for time, frame in () if self._is_avi else self._decode(None):
            if previous is not None and time - previous > 1.5 * step:
                break
            previous = time
            yield time, frame
        detail = f": its header promises {float(promised):.2f} s" if promised else ""
        raise MediaError(self._path, f"the video is cut short{detail}")

    def _time_of(self, packet: av.Packet) -> Fraction | None:
        stamp = packet.dts if self._is_avi or packet.pts is None else packet.pts
        if self._is_avi and stamp is not None and packet.stream.index == self._stream.index and packet.pos:
            # AVI's times are counted, so they fall behind after a damaged stretch. Its index knows better.
            entries = self._stream.index_entries
            place = bisect.bisect_left(entries, packet.pos, key=lambda entry: entry.pos + entry.size + 8)
            stamp = max(stamp, entries[place].timestamp) if place < len(entries) else stamp
        return None if stamp is None else stamp * packet.time_base

    def _decode(self, packet: av.Packet | None) -> Iterator[Timed]:
        try:
            frames = self._stream.codec_context.decode(packet)
        except FFmpegError:
            return  # its time stays due, and is given up when a later frame comes out
        for frame in frames:
            if self._is_avi:
                time = self._avi_time()
            elif frame.pts is not None and self._stream.time_base:
                time = frame.pts * self._stream.time_base
            else:
                time = self._due[0] if self._due else (self._last or 0) + self._step
            while self._due and self._due[0] <= time:
                # What lies before the first packet refers to frames before the clip, and no player shows it.
                if (self._first or 0) <= (lost := heapq.heappop(self._due)) < time:
                    yield lost, None
            if self._last is not None and time > self._last:
                self._step = time - self._last
            self._last = time
            yield time, frame

    def _avi_time(self) -> Fraction:
        """AVI has no presentation times. A frame is shown when the packet that releases it is due."""
        if self._last is None:
            for _ in range(min(self._stream.codec_context.reorder_depth, len(self._due) - 1)):
                heapq.heappop(self._due)
        return max(self._due) if self._due else (self._last or 0) + self._step

    def _unkept_promise(self) -> Fraction | None:
        """The length that the header promises, if the packets ended well before it."""
        stream, reached = self._stream, self._ends.get(self._stream.index, 0)
        tick = stream.time_base or self._period
        if self._packets >= stream.frames > 0 or stream.frames >= _AVI_UNKNOWN_LENGTH:
            return None
        if self._is_avi:
            promised = stream.frames * tick
        elif stream.duration:  # in a fragmented MP4, which counts no frames, it includes the start
            promised = (stream.duration + ((stream.start_time or 0) if stream.frames else 0)) * tick
        else:  # Matroska states the length of its longest stream, and may tag each with its own
            promised, reached = Fraction(self._container.duration or 0, av.time_base), reached + self._lead_in
            if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
                promised = min(promised, 3600 * int(tag[1]) + 60 * int(tag[2]) + Fraction(tag[3]))
            else:
                reached = max(self._ends.values(), default=0) + self._lead_in
        # An AVI's stated rate is that of its clock, which may tick many times a frame.
        frame_length = max(self._period, self._step) if self._is_avi else self._period
        return promised if promised - reached > 1.5 * frame_length else None
