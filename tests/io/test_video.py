import socket
import wave
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from clips import counting, encode, shown
from scenes import write_clip

from jaxface.io.decoding import containers
from jaxface.io.errors import MediaError
from jaxface.io.video_reader import count_frames, read_video
from jaxface.io.video_writer import VideoWriter

KINDS = [("mp4", "libx264"), ("mov", "libx264"), ("mkv", "libx264"), ("webm", "libvpx-vp9")]
AVI = [("avi", "mpeg4"), ("avi", "libx264"), ("avi", "mjpeg")]


def numbered(count):
    """Frames whose top half tells their number, over noise that gives each some bulk."""
    frames = np.random.default_rng(0).integers(90, 130, (count, 64, 96, 3), np.uint8)
    frames[:, :32] = (20 + 5 * np.arange(count))[:, None, None, None]
    return frames


def number(frame):
    return round((frame.pixels[:16].mean() - 19) / 5)


def until_error(path):
    frames = []
    with pytest.raises(MediaError) as caught:
        for frame in read_video(path):
            frames.append(frame)
    return frames, caught.value.reason


@pytest.mark.parametrize(("suffix", "codec"), KINDS + AVI)
def test_every_frame_comes_in_order_with_its_time(tmp_path, suffix, codec):
    path = write_clip(tmp_path / f"a.{suffix}", numbered(40), codec=codec)
    frames = list(read_video(path))
    assert [number(frame) for frame in frames] == list(range(40))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(40) / 30, atol=1e-3)
    assert count_frames(path) == 40


@pytest.mark.parametrize(("suffix", "codec"), KINDS + AVI)
@pytest.mark.parametrize("start", [0, 5000])
def test_times_follow_a_drop_from_30_to_10_frames_a_second(tmp_path, suffix, codec, start):
    start *= suffix != "avi"  # which always starts at zero
    times = np.r_[np.round(np.arange(20) * 1000 / 30), 700 + 100 * np.arange(15)]
    path = write_clip(tmp_path / f"a.{suffix}", numbered(35), start + times, codec=codec)
    np.testing.assert_allclose([frame.time_s for frame in read_video(path)], times / 1000, atol=5e-4)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_display_matrix_is_applied(tmp_path, photo, suffix, turns, mirrored):
    upright = photo[:128, 160:256]
    stored = np.rot90(upright[:, ::-1] if mirrored else upright, -turns)
    path = write_clip(tmp_path / f"a.{suffix}", [stored] * 2, rotation=90 * turns, mirrored=mirrored)
    for frame in read_video(path):
        assert np.abs(frame.pixels.astype(int) - upright).mean() < 5


@pytest.mark.parametrize("share", [0.45, 0.6, 0.8, 0.93])
@pytest.mark.parametrize(("suffix", "codec"), KINDS + AVI)
def test_a_clip_cut_short_gives_its_good_frames_then_an_error(tmp_path, suffix, codec, share):
    options = {"movflags": "faststart"} if suffix in ("mp4", "mov") else None
    path = write_clip(tmp_path / f"a.{suffix}", numbered(40), codec=codec, options=options)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    frames, reason = until_error(path)
    assert "cut short" in reason
    assert 5 < len(frames) < 40
    assert [number(frame) for frame in frames] == list(range(len(frames)))


@pytest.mark.parametrize(("suffix", "codec"), [("mp4", "libx264"), ("mkv", "libx264"), ("avi", "mjpeg")])
@pytest.mark.parametrize("index", [0, 20])
def test_a_damaged_frame_keeps_its_place(tmp_path, suffix, codec, index):
    path = write_clip(tmp_path / f"a.{suffix}", numbered(40), codec=codec)
    with av.open(str(path)) as container:
        packet = [bytes(packet) for packet in container.demux(video=0)][index]
    path.write_bytes(path.read_bytes().replace(packet, b"\xee" * len(packet)))
    frames = list(read_video(path))
    np.testing.assert_allclose([frame.time_s for frame in frames], np.arange(40) / 30, atol=1e-3)
    # Without its first picture, a clip whose frames are all predicted from that one has nothing to show.
    assert 0 < sum(frame.pixels is None for frame in frames) < (20 if index or codec == "mjpeg" else 41)
    assert all(frame.pixels is not None for frame in frames[: index // 2])


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_damaged_first_picture_costs_the_frames_up_to_the_next_key_frame(tmp_path, suffix):
    path = encode(tmp_path / f"a.{suffix}", counting(40), "libx264")
    with av.open(str(path)) as container:
        packet = bytes(next(container.demux(video=0)))
    path.write_bytes(path.read_bytes().replace(packet, b"\xee" * len(packet)))
    assert [shown(frame) for frame in read_video(path)] == [None] * 12 + list(range(12, 40))


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_sound_that_outlasts_the_picture_is_no_error(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    with av.open(str(path), "w") as container:
        video, audio = container.add_stream("mpeg4", rate=30), container.add_stream("aac", rate=8000)
        video.width, video.height = 96, 64
        for pixels in numbered(10):
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        sound = av.AudioFrame.from_ndarray(np.zeros((2, 16000), np.float32), format="fltp", layout="stereo")
        sound.sample_rate, sound.pts = 8000, 0
        container.mux([*video.encode(), *audio.encode(sound), *audio.encode()])
    assert len(list(read_video(path))) == 10


def test_files_without_video_are_named_as_such(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.mp4").write_text("hello")
    with wave.open(str(tmp_path / "sound.avi"), "w") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(800))
    for name, cause in [("empty.mp4", "empty"), ("notes.mp4", "not a video"), ("sound.avi", "holds no video")]:
        assert cause in until_error(tmp_path / name)[1]


def test_frames_over_the_pixel_limit_are_refused(tmp_path, monkeypatch):
    path = write_clip(tmp_path / "a.mp4", numbered(2))
    monkeypatch.setattr(containers, "MAX_PIXELS", 96 * 64 - 1)
    assert "limit" in until_error(path)[1]


def test_urls_and_playlists_open_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_clip(tmp_path / "real.mp4", numbered(2))
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.mp4"
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        lists = {"a.m3u8": playlist, "a.mp4": playlist, "b.mp4": "ffconcat version 1.0\nfile real.mp4\n"}
        lists["c.ts"] = playlist.replace(url, "real.mp4")
        lists["a.sdp"] = f"v=0\nc=IN IP4 127.0.0.1\nm=video {server.getsockname()[1]} RTP/AVP 32\n"
        for name, text in lists.items():
            (tmp_path / name).write_text(text)
        for name in (url, *lists):
            assert until_error(type(tmp_path)(name))[0] == []
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_written_video_keeps_odd_sizes_and_uneven_times(tmp_path):
    times, writer = [0, 0.033, 0.5, 0.6], VideoWriter(tmp_path / "new" / "a.mp4")
    for pixels, time in zip(numbered(4), times, strict=True):
        writer.write(pixels[:63, :95], time, Fraction(4, 3))
    writer.close()
    frames = list(read_video(tmp_path / "new" / "a.mp4"))
    assert [(number(frame), frame.time_s) for frame in frames] == list(enumerate(times))
    assert frames[0].pixel_aspect == Fraction(4, 3)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_writing_to_a_full_disk_raises():
    with pytest.raises(OSError, match="No space"), closing(VideoWriter(Path("/dev/full"))) as writer:
        for index, pixels in enumerate(numbered(40)):
            writer.write(pixels, index / 30)


@pytest.mark.parametrize("flags", ["dash", "frag_keyframe+empty_moov"])
def test_fragmented_mp4_is_whole(tmp_path, flags):
    path = write_clip(tmp_path / "a.mp4", numbered(40), options={"movflags": flags})
    assert [number(frame) for frame in read_video(path)] == list(range(40))


def test_an_avi_keeps_its_times_past_a_hole(tmp_path):
    path = write_clip(tmp_path / "a.avi", numbered(40), codec="mjpeg")
    with av.open(str(path)) as container:
        start, end = [packet.pos - 8 for packet in container.demux(video=0) if packet.size][10:15:4]
    path.write_bytes(path.read_bytes()[:start] + bytes(end - start) + path.read_bytes()[end:])
    good = [frame for frame in read_video(path) if frame.pixels is not None]
    assert [round(30 * frame.time_s) for frame in good] == [number(frame) for frame in good]
    assert number(good[-1]) == 39
