"""Taking the metadata out of a photo, for when it keeps a decoder from the pixels."""

import re
import struct

_PNG_PICTURE = {b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND", b"acTL", b"fcTL", b"fdAT"}
_TIFF_PICTURE = {*range(254, 260), 262, 266, 273, 274, 277, 278, 279, 284, 292, 293, 317, 320, *range(322, 326)}
_TIFF_PICTURE |= {332, 338, 339, 347, *range(512, 533)}
_WEBP_METADATA = {b"EXIF", b"XMP ", b"ICCP"}
_JPEG_ADOBE, _JPEG_SCAN, _JPEG_COMMENT = 0xEE, 0xDA, 0xFE


def without_metadata(content: bytes) -> tuple[bytes, bytes]:
    """The file with only what its pixels need, and its EXIF block, which may still say which way is up."""
    if content.startswith(b"\xff\xd8"):
        return _jpeg(content)
    if content.startswith(b"\x89PNG"):
        return _png(content)
    if content[8:12] == b"WEBP":
        return _webp(content)
    if content[:4] in (b"II*\0", b"MM\0*"):
        return _tiff(content), b""
    if content[4:8] == b"ftyp":  # HEIC and AVIF: decoders pass over items of an unknown type
        return re.sub(rb"(infe\x02.{7}|infe\x03.{9})(Exif|mime)", rb"\1skip", content, flags=re.DOTALL), b""
    return content, b""


def _jpeg(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = [content[:2]], b"", 2
    while at + 4 <= len(content) and content[at] == 0xFF and (marker := content[at + 1]) != _JPEG_SCAN:
        segment = content[at : at + 2 + int.from_bytes(content[at + 2 : at + 4])]
        tells_colours = marker == _JPEG_ADOBE and len(segment) >= 16
        if tells_colours or not (marker >> 4 == 0xE or marker == _JPEG_COMMENT):
            kept.append(segment)
        elif segment[4:].startswith(b"Exif"):
            exif = exif or segment[4:]
        at += len(segment)
    return b"".join([*kept, content[at:]]), exif


def _png(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, at = [content[:8]], b"", 8
    while at + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, at)
        if kind in _PNG_PICTURE:
            kept.append(content[at : at + length + 12])
        elif kind == b"eXIf":
            exif = content[at + 8 : at + 8 + length]
        at += length + 12
    return b"".join(kept), exif


def _tiff(content: bytes) -> bytes:
    """Each page's list of tags is shortened where it lies."""
    order, changed, seen = "little" if content[:2] == b"II" else "big", bytearray(content), {0}
    at = int.from_bytes(content[4:8], order)
    while at not in seen and (end := at + 2 + 12 * int.from_bytes(content[at : at + 2], order)) + 4 <= len(content):
        seen.add(at)
        tags = [content[start : start + 12] for start in range(at + 2, end, 12)]
        kept = [tag for tag in tags if int.from_bytes(tag[:2], order) in _TIFF_PICTURE]
        listing = b"".join([len(kept).to_bytes(2, order), *kept, content[end : end + 4]])
        changed[at : at + len(listing)] = listing
        at = int.from_bytes(content[end : end + 4], order)
    return bytes(changed)


def _webp(content: bytes) -> tuple[bytes, bytes]:
    kept, exif, kind, at = [b"WEBP"], b"", b"", 12
    while at + 8 <= len(content):
        kind, length = struct.unpack_from("<4sI", content, at)
        end = at + 8 + length + length % 2
        if kind not in _WEBP_METADATA:
            kept.append(content[at:end])
        elif kind == b"EXIF":
            exif = content[at + 8 : at + 8 + length]
        at = end
    if kind not in _WEBP_METADATA and len(content) < int.from_bytes(content[4:8], "little") + 8:
        return content, exif  # it is cut within its pictures, which a new length would hide
    body = b"".join(kept)
    return b"RIFF" + struct.pack("<I", len(body)) + body, exif
