"""Clips in many formats whose frames show their own number, and the packets that no encoder at hand writes."""

import re
from fractions import Fraction

import av
import numpy as np

_SETTINGS = {
    "libx264": {"preset": "veryfast", "x264-params": "b-adapt=0:open-gop=1"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=1"},
    "mpeg2video": {"bf": "2"},
    "mpeg4": {"bf": "2"},
    "libvpx": {"deadline": "realtime", "cpu-used": "-8"},  # a positive speed would follow the machine's load
}


def counting(count):
    """The frame's number in binary, above noise that gives each frame some bulk."""
    rng = np.random.default_rng(0)
    texture = rng.integers(60, 160, (64, 128, 1), np.uint8)
    for index in range(count):
        frame = (texture + rng.integers(0, 40, texture.shape, np.uint8)).repeat(3, axis=2)
        frame[:16] = np.where(index >> np.arange(8) & 1, 220, 30).repeat(16)[:, None]
        yield frame


def shown(frame):
    """The number in a frame of `counting`, or None if it has no pixels."""
    if frame.pixels is not None:
        return int((frame.pixels[4:12, 8::16].mean((0, 2)) > 125) @ 2 ** np.arange(8))


def encode(path, frames, codec, *, ticks=None, settings=None, options=None, aspect=None, sound=None, swap=None):
    """At 25 ticks a second, with a key frame every 12. `swap(index)` may give other bytes for a packet."""
    frames = list(frames)
    ticks = range(len(frames)) if ticks is None else ticks
    with av.open(str(path), "w", options=options or {}) as container:
        stream = container.add_stream(
            codec, rate=25, options={"g": "12", **_SETTINGS.get(codec, {}), **(settings or {})}
        )
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.bit_rate = "yuvj420p" if codec == "mjpeg" else "yuv420p", 30 * frames[0].size
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        audio, heard = sound and container.add_stream(sound, rate=48000, bit_rate=64000), 0
        for index, (pixels, tick) in enumerate(zip(frames, ticks, strict=True)):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = int(tick), Fraction(1, 25)
            for packet in stream.encode(frame):
                container.mux(_like(packet, swap(index)) if swap and swap(index) else packet)
            if audio:
                samples = np.zeros((2, 1920 * (tick + 1) - heard), np.float32)
                silence = av.AudioFrame.from_ndarray(samples, format="fltp", layout="stereo")
                silence.sample_rate, silence.pts, heard = 48000, heard, 1920 * (int(tick) + 1)
                container.mux(audio.encode(silence))
        container.mux([*stream.encode(), *(audio.encode() if audio else [])])
    return path


def _like(packet, content):
    other = av.Packet(content)
    other.pts, other.dts, other.time_base, other.stream = packet.pts, packet.dts, packet.time_base, packet.stream
    return other


def not_coded(index):
    """Every third packet becomes MPEG-4's "the same picture again"."""
    if index % 3 == 2:
        return b"\0\0\1\xb6" + int(f"0101{index % 25:05b}1001111", 2).to_bytes(2)


def _golomb(*values):
    return "".join(f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1) for value in values)


def _aligned(bits):
    return bits + "0" * (-len(bits) % 8)


def _unit(header, bits):
    bits = _aligned(bits + "1")
    return b"\0\0\0\1" + bytes([header]) + re.sub(b"\0\0(?=[\0-\3])", b"\0\0\3", int(bits, 2).to_bytes(len(bits) // 8))


def write_fields(path, frames):
    """Grey, interlaced H.264 of raw blocks with a packet for each field, as camcorders store it."""
    frames = [frame[..., 1].clip(16, 235) for frame in frames]
    height, width = frames[0].shape
    sequence = f"{77:08b}{0:08b}{30:08b}" + _golomb(0, 4, 0, 4, 2) + "0" + _golomb(width // 16 - 1, height // 32 - 1)
    parameters = _unit(0x67, sequence + f"0010100001{1:032b}{50:032b}10000")
    parameters += _unit(0x68, _golomb(0, 0) + "00" + _golomb(0, 0, 0) + "000" + _golomb(0, 0, 0) + "000")
    with (bare := path.with_name("fields.h264")).open("wb") as file:
        for index in range(2 * len(frames)):
            field = index % 12
            bits = _golomb(0, 7, 0) + f"{field // 2:08b}1{field % 2}" + ("" if field else _golomb(index // 12))
            bits += f"{field:08b}" + ("0" if field else "00") + _golomb(0)
            rows = frames[index // 2][field % 2 :: 2]
            for block in rows.reshape(-1, 16, width // 16, 16).swapaxes(1, 2).reshape(-1, 256):
                bits = _aligned(bits + _golomb(25)) + f"{int.from_bytes(block.tobytes()):02048b}" + "10000000" * 128
            file.write(_unit(0x61, bits) if field else parameters + _unit(0x65, bits))
    if path != bare:
        with av.open(str(bare)) as source, av.open(str(path), "w") as container:
            stream = container.add_stream_from_template(source.streams.video[0])
            for index, packet in enumerate(packet for packet in source.demux() if packet.size):
                packet.time_base, packet.pts, packet.dts, packet.duration = Fraction(1, 50), index, index, 1
                packet.stream = stream
                container.mux(packet)
    return path
