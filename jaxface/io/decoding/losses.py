"""Signs that a container has lost packets. FFmpeg steps over damage in silence, and a gap in time may be a pause."""

import os
import re
import struct
from collections import deque
from fractions import Fraction
from typing import BinaryIO, NamedTuple

import av

from jaxface.io.decoding.containers import OpenVideo

_STATE_A_LENGTH = {"mov", "avi", "matroska", "flv"}
_UNPADDED = {"matroska", "flv", "yuv4mpegpipe"}
"""These store one whole packet after another, with at most `_FRAMING_BYTES` between them."""
_FRAMING_BYTES = 160
_PADDED = {"mpeg", "nut", "ogg", "rm"}
"""These chop packets up and pad them. The rest list their frames, or have blocks that can be checked."""
_BLOCK_BYTES = 4096
_SHORT_TRAILER = _UNPADDED | {"asf", "mpeg", "mpegts", "ogg"}
_TRANSPORT_SYNC = 0x47
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_AVI_UNKNOWN_LENGTH = 2**30


class Ending(NamedTuple):
    """How a clip's packets ended too soon."""

    cut: bool
    """Whether the file itself stops there. If not, the rest of it is unreadable."""
    promised_s: float = 0
    missing_s: float = 0


class Ledger:
    """Keeps account of the file's bytes and seconds, from the packets of every stream."""

    def __init__(self, video: OpenVideo) -> None:
        self._video, self._kind, self._stream = video, video.kind, video.stream
        self.needs_decoder = self._kind not in ("mov", "avi", "matroska")
        """Whether a loss can leave no trace in the container, so that only the decoder notices it."""
        self._size = os.fstat(video.file.fileno()).st_size
        self._stated_size, self._block = _stated_sizes(self._kind, _bytes_at(video.file, 0, 65536))
        self._period_s = float(1 / (self._stream.average_rate or self._stream.guessed_rate or 25))
        self._ticks_s = {stream.index: float(stream.time_base or 0) for stream in video.container.streams}
        self._ends_s: dict[int, float] = {}
        self._lead_in_s = 0.0
        self._packets = self._video_packets = self._delivered = self._largest = 0
        self._torn = False
        self._checked_to: int | None = None
        self._unexplained: int | None = None
        """The bytes so far that were in no packet."""
        self._overhead = self._elapsed_s = 0.0
        self._allowances = deque([0.0], maxlen=4)  # parsers hand packets over a little late

    def enter(self, packet: av.Packet) -> bool:
        """Whether bytes were passed over before this packet of the video."""
        size, advance_s, skipped = packet.size, self._advance(packet), False
        if packet.stream_index == self._stream.index:
            self._video_packets, self._largest = self._video_packets + 1, max(self._largest, size)
            self._allowances[-1] += 2 * advance_s * self._overhead / max(self._elapsed_s, self._period_s)
            skipped = packet.pos is not None and self._skipped_before(packet.pos)
            self._elapsed_s += 0 if skipped else advance_s
            self._allowances.append(0)
            size += sum(part.data_size for part in packet.iter_sidedata())  # transparency is stored there
        self._allowances[-1] += 16 if self._kind in _UNPADDED else size / 16
        self._packets, self._delivered, self._torn = self._packets + 1, self._delivered + size, packet.is_corrupt
        if self._block and packet.stream_index == self._stream.index:
            return self._has_broken_block(packet.pos or 0)
        return skipped and self._kind in _UNPADDED | _PADDED

    def reach(self, stamp: float) -> None:
        """The video has a frame at this time, whatever its packets say."""
        index = self._stream.index
        self._ends_s[index] = max(self._ends_s.get(index, 0), stamp * self._ticks_s[index] + self._period_s)

    def ending(self, step_s: float) -> Ending | None:
        """After the last packet: None if the clip is whole. `step_s` is the latest time between frames."""
        promised_s, reached_s = self._promise()
        # An AVI's stated rate is that of its clock, which may tick many times a frame. FLV's length is often rough.
        leeway_s = {"avi": 1.5 * max(self._period_s, step_s), "flv": 1}.get(self._kind, 1.5 * self._period_s)
        if promised_s - reached_s > leeway_s + (0 if self._kind in ("mov", "avi") else self._lead_in_s):
            whole_file = self._size >= self._stated_size if self._stated_size else self._has_unread_end()
            return Ending(self._torn or not whole_file, promised_s, promised_s - reached_s)
        if (not promised_s or self._kind == "mov") and self._has_unread_end():
            return Ending(cut=False)
        return Ending(cut=True) if self._torn or (not promised_s and self._stops_midway()) else None

    def _advance(self, packet: av.Packet) -> float:
        """How much further its stream now reaches, in seconds."""
        if (stamp := packet.dts if self._kind == "avi" or packet.pts is None else packet.pts) is None:
            return 0
        index = packet.stream_index
        time_s, duration_s = stamp * self._ticks_s[index], (packet.duration or 0) * self._ticks_s[index]
        before_s = self._ends_s.get(index, time_s)
        self._ends_s[index] = max(before_s, time_s + (duration_s or self._period_s))
        self._lead_in_s = max(self._lead_in_s, -time_s)
        return self._ends_s[index] - before_s

    def _excess_before(self, position: int) -> float:
        """The bytes before `position` that nothing accounts for."""
        leeway = _FRAMING_BYTES if self._kind in _UNPADDED else max(self._block, _BLOCK_BYTES) + self._largest
        unexplained = position - self._delivered
        return 0 if self._unexplained is None else unexplained - self._unexplained - leeway - sum(self._allowances)

    def _skipped_before(self, position: int) -> bool:
        skipped, unexplained = self._excess_before(position) > 0, position - self._delivered
        before = unexplained if self._unexplained is None else self._unexplained
        self._unexplained = max(before, unexplained)
        self._overhead += 0 if skipped and self._kind != "mpegts" else self._unexplained - before
        return skipped

    def _has_broken_block(self, position: int) -> bool:
        """An ASF's blocks are of one size and begin alike."""
        start, self._checked_to = self._checked_to or position, position
        return len({_bytes_at(self._video.file, at, 1) for at in range(start, position + 1, self._block)}) > 1

    def _has_unread_end(self) -> bool:
        fragmented = self._kind == "mov" and self._video_packets > self._stream.frames
        trailer = _BLOCK_BYTES + self._largest + 40 * self._packets + 2 * self._overhead / max(self._elapsed_s, 1)
        return (fragmented or self._kind in _SHORT_TRAILER) and self._excess_before(self._size) > trailer

    def _stops_midway(self) -> bool:
        """For the formats that state no length in seconds."""
        if self._kind == "mpegts":  # its blocks have 188 bytes, and may be followed by 16 more
            last = _bytes_at(self._video.file, max(0, self._size - 204), 204)
            return _TRANSPORT_SYNC not in (last[0], last[-188])
        if self._kind == "asf":  # it ends with an index, which no frame needs
            return self._stated_size - self._size > _FRAMING_BYTES + 6 * max(self._ends_s.values(), default=0)
        return (
            self._kind in ("matroska", "yuv4mpegpipe") and not self._stated_size and self._excess_before(self._size) > 0
        )

    def _promise(self) -> tuple[float, float]:
        """The length that the header states, or 0, and how far the packets reached on the same clock."""
        stream, reached_s = self._stream, self._ends_s.get(self._stream.index, 0)
        tick_s = self._ticks_s[stream.index]
        if self._kind not in _STATE_A_LENGTH or self._video_packets >= stream.frames > 0:
            return 0, 0
        if self._kind == "avi":
            return stream.frames * tick_s * (stream.frames < _AVI_UNKNOWN_LENGTH), reached_s
        if self._kind == "mov":  # in a fragmented MP4, which counts no frames, the length includes the start
            return ((stream.duration or 0) + ((stream.start_time or 0) if stream.frames else 0)) * tick_s, reached_s
        # The others state the length of their longest stream, and Matroska may tag each with its own.
        promised_s = (self._video.container.duration or 0) / av.time_base
        if tag := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            promised_s = min(promised_s, float(3600 * int(tag[1]) + 60 * int(tag[2]) + Fraction(tag[3])))
        else:
            reached_s = max(self._ends_s.values(), default=0)
        return promised_s, reached_s


def _bytes_at(file: BinaryIO, position: int, count: int) -> bytes:
    """Leaves the file where FFmpeg had it."""
    resume = file.tell()
    file.seek(position)
    content = file.read(count)
    file.seek(resume)
    return content


def _stated_sizes(kind: str, head: bytes) -> tuple[int, int]:
    """The bytes of the file and of each of its blocks according to the header; 0 where it does not say."""
    if kind == "asf" and 0 <= (at := head.find(_ASF_FILE_PROPERTIES)) < len(head) - 100:
        return struct.unpack_from("<Q48xI", head, at + 40)
    if kind == "matroska" and 4 <= (at := head.find(_MATROSKA_SEGMENT) + 4) < len(head) and head[at]:
        width = 9 - head[at].bit_length()
        unknown = 2 ** (7 * width) - 1
        if (size := int.from_bytes(head[at : at + width]) & unknown) != unknown:
            return at + width + size, 0
    return 0, 0
