"""The packets of a video stream in stored order, each with a time, and those that are known to be missing."""

import bisect
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain, islice

import av
from av.error import FFmpegError
from av.format import Flags

from jaxface.io.decoding.containers import OpenVideo
from jaxface.io.decoding.losses import Ledger
from jaxface.io.decoding.packet_headers import header_reader

_JOINABLE = ("flv", "matroska")
_STALLS = 5000
"""After this many errors at one place in the file, the demuxer will not get past it."""


@dataclass(slots=True)
class Piece:
    packet: av.Packet | None
    """None if it is lost."""
    is_frame: bool = True
    """False for a second field, and for a picture that only serves to predict others."""
    near_loss: bool = False
    time: float = 0
    """In the stream's ticks."""


class Packets:
    """Iterates once over the pieces of a video."""

    def __init__(self, video: OpenVideo) -> None:
        self._video, self._stream = video, video.stream
        self.ledger = Ledger(video)
        self.tick: Fraction = self._stream.time_base or Fraction(1, 25)
        self.period = float(1 / (self._stream.average_rate or self._stream.guessed_rate or 25) / self.tick)
        """The ticks of a frame according to the header, which may be far off."""
        self.is_broadcast = bool(video.container.format.flags & (Flags.ts_discont.value | Flags.no_timestamps.value))
        """Whether the format may be cut and joined anywhere, as a recording of a transmission is."""
        self.has_shown_times = video.kind != "avi"
        """Whether a packet's time is that at which its own picture is shown."""
        self.stuck = False
        """Whether the demuxer gave up before the end of the file."""

    def __iter__(self) -> Iterator[Piece]:
        pieces = self._pieces()
        if self._video.kind == "avi":
            return self._delayed(self._indexed(pieces))
        head = list(islice(pieces, 32))
        self.has_shown_times = all(p.packet.pts is not None for p in head if p.packet and p.is_frame)
        return self._timed(chain(head, pieces))

    def _pieces(self) -> Iterator[Piece]:
        header_of, after_loss = header_reader(self._stream.codec_context), False
        for packet in self._demux():
            after_loss |= packet is None or self.ledger.enter(packet)
            if packet is not None and packet.stream_index == self._stream.index:
                header = header_of(memoryview(packet))
                # Where the container would show a loss, a jump in the codec's numbers is an edit.
                after_loss |= packet.is_corrupt or (header.follows_loss and self.ledger.needs_decoder)
                yield Piece(packet, not (header.is_hidden or packet.is_discard), after_loss)
                after_loss = False

    def _demux(self) -> Iterator[av.Packet | None]:
        """The packets of every stream, and None where the demuxer stumbled."""
        place, stalls = -1, 0
        while stalls < _STALLS:
            try:
                for packet in self._video.container.demux():
                    if packet.size:
                        yield packet
                    elif packet.pos is None and packet.dts is None:
                        break  # PyAV's mark of the end, after which it fails on streams that began mid-file
                return
            except FFmpegError:
                stalls, place = stalls + 1 if self._video.file.tell() <= place else 0, self._video.file.tell()
                yield None
        self.stuck = True

    def _timed(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """Where recordings were joined the clock starts again, and is made to run on."""
        offset, due, latest, decoded = 0.0, 0.0, -self.period, None
        for piece in pieces:
            packet = piece.packet
            assert packet is not None
            stamp = packet.pts if self.has_shown_times else packet.dts
            if stamp is not None and packet.dts is not None and (self.is_broadcast or self._video.kind in _JOINABLE):
                if decoded is not None and min(decoded - packet.dts, latest - stamp) - offset > 4 * self.period:
                    offset = max(decoded - packet.dts, latest - stamp) + self.period
                decoded = packet.dts + offset
            piece.time = due if stamp is None else stamp + offset
            latest, due = max(latest, piece.time), piece.time + (packet.duration or self.period)
            yield piece

    def _indexed(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """AVI's times are counted, so they fall behind after a damaged stretch. Its index knows better."""
        entries, expected = self._stream.index_entries, 0
        for piece in pieces:
            packet = piece.packet
            assert packet is not None
            piece.time = packet.dts or 0
            place = bisect.bisect_left(entries, packet.pos or 0, key=lambda entry: entry.pos + entry.size + 8)
            if place < len(entries) and entries[place].timestamp >= piece.time:
                yield from (Piece(None, time=entry.timestamp) for entry in entries[expected:place] if entry.size)
                piece.time = entries[place].timestamp
            expected = place + 1
            self.ledger.reach(piece.time)
            yield piece
        for entry in entries[expected:]:
            if entry.size and entry.pos + entry.size < (self._video.container.size or 0):
                self.ledger.reach(entry.timestamp)
                yield Piece(None, time=entry.timestamp)

    def _delayed(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        """AVI has no times for showing frames. Each is due when the packet that releases it from the decoder is."""
        depth, waiting, last, step = self._stream.codec_context.reorder_depth, deque[Piece](), None, self.period
        for piece in pieces:
            waiting.append(piece)
            if piece.is_frame:
                last, step = piece.time, step if last is None else piece.time - last
                while sum(other.is_frame for other in waiting) > depth:
                    waiting[0].time = last
                    yield waiting.popleft()
        for piece in waiting:
            piece.time = last = (last or 0) + step * piece.is_frame
            yield piece
