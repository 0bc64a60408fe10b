"""What a packet's first bytes tell, so that frames can be counted without decoding them."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import av

_START_CODE = re.compile(b"\0\0\1")
_SLICE, _FRESH_SLICE, _SEQUENCE_PARAMETERS = 1, 5, 7
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


class Header(NamedTuple):
    is_hidden: bool = False
    """Whether the packet adds no frame to the clip."""
    follows_loss: bool = False


class _Slice(NamedTuple):
    number: int
    """Rises by one with each frame that others are predicted from."""
    field: int | None
    """0 for the top field, 1 for the bottom one, None for a whole frame."""
    is_fresh_start: bool


def header_reader(codec: av.VideoCodecContext) -> Callable[[memoryview], Header]:
    """To be called on each of the stream's packets in turn."""
    if codec.name == "h264":
        return _H264(codec.extradata or b"")
    if codec.name == "vp8":  # its alternate reference frames are stored, but never shown
        return lambda packet: Header(is_hidden=not packet[0] & 0x10)
    return lambda _: Header()


class _H264:
    """Interlaced H.264 may store each half of a frame in a packet of its own. See sections 7.3.2 and 7.3.3 of H.264."""

    def __init__(self, header: bytes) -> None:
        self._length_bytes = 1 + (header[4] & 3) if len(header) > 8 and header[0] == 1 else 0
        self._number_bits = self._plane_bits = 0
        self._has_fields = self._may_skip_numbers = False
        self._last: _Slice | None = None
        self._read(iter([memoryview(header[8:])]) if self._length_bytes else self._units(memoryview(header)))

    def __call__(self, packet: memoryview) -> Header:
        last, now = self._last, self._read(self._units(packet))
        self._last = now
        if last is None or now is None:
            return Header()
        if now.number == last.number and {now.field, last.field} == {0, 1}:
            self._last = now._replace(field=None)
            return Header(is_hidden=True)
        skipped = (now.number - last.number) % 2**self._number_bits > 1
        return Header(follows_loss=skipped and not (now.is_fresh_start or self._may_skip_numbers))

    def _units(self, packet: memoryview) -> Iterator[memoryview]:
        if not self._length_bytes:
            yield from (packet[code.end() :] for code in _START_CODE.finditer(packet))
            return
        while length := int.from_bytes(packet[: self._length_bytes]):
            yield packet[self._length_bytes :]
            packet = packet[self._length_bytes + length :]

    def _read(self, units: Iterator[memoryview]) -> _Slice | None:
        """Up to the first slice."""
        with suppress(IndexError, ValueError):  # damage is for the decoder to report
            for unit in units:
                if (kind := unit[0] & 31) == _SEQUENCE_PARAMETERS:
                    self._read_parameters(_Bits(unit[1:1024]))
                elif kind in (_SLICE, _FRESH_SLICE):
                    bits = _Bits(unit[1:16])
                    bits.skip_numbers(3)
                    bits.fixed(self._plane_bits)
                    number = bits.fixed(self._number_bits)
                    return _Slice(number, bits.fixed(1) if bits.fixed(self._has_fields) else None, kind == _FRESH_SLICE)
        return None

    def _read_parameters(self, bits: "_Bits") -> None:
        profile = bits.fixed(24) >> 16
        bits.skip_numbers(1)
        if profile in _PROFILES_WITH_CHROMA_FORMAT:
            full_chroma = bits.number() == 3
            self._plane_bits = 2 * bits.fixed(full_chroma)
            bits.skip_numbers(2)
            bits.fixed(1)
            for index in range(bits.fixed(1) * (12 if full_chroma else 8)):
                _skip_scaling_list(bits, bits.fixed(1) * (16 if index < 6 else 64))
        self._number_bits = min(bits.number(), 12) + 4
        if (order_type := bits.number()) == 0:
            bits.skip_numbers(1)
        elif order_type == 1:
            bits.fixed(1)
            bits.skip_numbers(2)
            bits.skip_numbers(bits.number())
        bits.skip_numbers(1)
        self._may_skip_numbers = bool(bits.fixed(1))
        bits.skip_numbers(2)
        self._has_fields = not bits.fixed(1)


def _skip_scaling_list(bits: "_Bits", length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.number()
        if not (scale := (scale + ((code + 1) // 2 if code % 2 else -code // 2)) % 256):
            return


class _Bits:
    def __init__(self, escaped: memoryview) -> None:
        content = bytes(escaped).replace(b"\0\0\3", b"\0\0")
        self._text, self._at = f"{int.from_bytes(content):0{8 * len(content)}b}", 0

    def fixed(self, width: int) -> int:
        self._at += width
        return int(self._text[self._at - width : self._at], 2) if width else 0

    def number(self) -> int:
        """An exponential Golomb code."""
        zeros = self._text.index("1", self._at) - self._at
        return self.fixed(2 * zeros + 1) - 1

    def skip_numbers(self, count: int) -> None:
        for _ in range(count):
            self.number()
