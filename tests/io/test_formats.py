"""Every format gives every frame, says what is lost, and keeps its numbers and times in a range."""

import functools
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import counting, encode, not_coded, shown, write_fields
from PIL import Image

from jaxface.io.decoding.timeline import Timeline
from jaxface.io.errors import MediaError
from jaxface.io.inputs import find_sources, is_video
from jaxface.io.selection import Selection
from jaxface.io.video_reader import count_frames, read_video

COUNT = 72
CONTAINERS = {
    "a.mp4": ("libx264", "aac"),
    "a.mkv": ("libx264", "aac"),
    "a.webm": ("libvpx", "libopus"),
    "a.MTS": ("libx264", "ac3"),
    "hevc.ts": ("libx265", None),
    "a.mpg": ("mpeg2video", "mp2"),
    "a.wmv": ("wmv2", "wmav2"),
    "a.flv": ("flv", None),
    "h264.flv": ("libx264", "aac"),
    "a.avi": ("mjpeg", None),
    "a.nut": ("mpeg4", None),
}
OTHERS = {"b.avi": "mpeg4", "a.ogv": "libvpx", "a.mxf": "mpeg2video", "a.h264": "libx264", "a.m2v": "mpeg2video"}
OTHERS |= {"a.mjpeg": "mjpeg", "a.y4m": "rawvideo", "a.rm": "rv20"}
UNEVEN = np.cumsum([0, *np.random.default_rng(1).choice([1, 1, 1, 1, 2, 3, 12], COUNT - 1)])


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    @functools.cache
    def build(name, uneven=False):
        codec, sound = CONTAINERS.get(name) or (OTHERS[name], None)
        path = tmp_path_factory.mktemp("clip") / name
        return encode(path, counting(COUNT), codec, sound=sound, ticks=UNEVEN if uneven else None)

    return build


def rows(path, **selection):
    frames = read_video(path, Selection(**selection))
    return [(frame.number, round(25 * frame.time_s, 2), shown(frame)) for frame in frames]


def whole(count=COUNT):
    return [(index, index, index) for index in range(count)]


def spoiled(path, folder, change):
    (folder / path.name).write_bytes(change(path.read_bytes()))
    return folder / path.name


def hole(content, start=0.35, stop=0.55, fill=bytes):
    start, stop = int(start * len(content)), int(stop * len(content))
    return content[:start] + fill(stop - start) + content[stop:]


@pytest.mark.parametrize("name", [*CONTAINERS, *OTHERS])
def test_every_format_is_found_and_read_whole_or_in_part(clip, name):
    assert find_sources([str(clip(name).parent)]) == ([str(clip(name))], 0)
    assert rows(clip(name)) == whole()
    for first in (1, 35, 48, 59, 71):
        assert rows(clip(name), start=first / 25, end=(first + 5) / 25) == whole()[first : first + 5]


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_variable_rate_is_no_loss_and_a_range_keeps_its_numbers(clip, name):
    expected = [(index, tick, index) for index, tick in enumerate(UNEVEN)]
    assert rows(clip(name, True)) == expected
    assert rows(clip(name, True), start=UNEVEN[61] / 25) == expected[61:]


def test_padding_in_the_pauses_of_a_broadcast_is_no_loss(tmp_path):
    path = encode(tmp_path / "a.ts", counting(COUNT), "mpeg2video", ticks=UNEVEN, options={"muxrate": "3000000"})
    assert [number for _, _, number in rows(path)] == list(range(COUNT))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.MTS", "a.mpg", "a.wmv", "b.avi", "a.h264"])
def test_a_range_decodes_little_else(tmp_path, name, monkeypatch):
    path = encode(tmp_path / name, counting(240), OTHERS.get(name) or CONTAINERS[name][0])
    calls, receive = [], Timeline._receive
    monkeypatch.setattr(Timeline, "_receive", lambda *arguments: calls.append(0) or receive(*arguments))
    assert rows(path, start=8, end=8.2) == whole(240)[200:205]
    assert len(calls) < 80


@pytest.mark.parametrize("fill", [bytes, np.random.default_rng(0).bytes], ids=["zeros", "noise"])
@pytest.mark.parametrize("name", CONTAINERS)
def test_a_hole_has_a_row_for_each_frame_and_later_frames_keep_their_numbers(clip, tmp_path, name, fill):
    path = spoiled(clip(name), tmp_path, lambda content: hole(content, fill=fill))
    found = rows(path)
    assert [row[:2] for row in found] == [row[:2] for row in whole()]
    assert 8 <= sum(number is None for _, _, number in found) < COUNT / 2
    assert found[:12] == whole()[:12]
    assert found[-10:] == rows(path, start=(COUNT - 10) / 25) == whole()[-10:]


def test_a_small_hole_in_a_wmv_is_noticed(clip, tmp_path):
    found = rows(spoiled(clip("a.wmv"), tmp_path, lambda content: hole(content, 0.5, 0.5 + 3300 / len(content))))
    assert len(found) == COUNT
    assert any(number is None for _, _, number in found)


def test_blocks_dropped_from_a_broadcast_are_a_loss(clip, tmp_path):
    found = rows(spoiled(clip("hevc.ts"), tmp_path, lambda content: content[: 188 * 100] + content[188 * 150 :]))
    assert [row[:2] for row in found] == [row[:2] for row in whole()]
    assert any(number is None for _, _, number in found)


def test_whole_packets_dropped_from_h264_are_a_loss(clip, tmp_path):
    with av.open(str(clip("h264.flv"))) as container:
        start, end = [packet.pos for packet in container.demux(video=0)][25:32:6]
    found = rows(spoiled(clip("h264.flv"), tmp_path, lambda content: content[:start] + content[end:]))
    assert [row[:2] for row in found] == [row[:2] for row in whole()]
    assert sum(number is None for _, _, number in found) >= 6


@pytest.mark.parametrize("name", ["a.mkv", "a.webm", "a.avi"])
def test_a_hole_up_to_the_last_frame_has_its_rows(clip, tmp_path, name):
    with av.open(str(clip(name))) as container:
        end = max(packet.pos + packet.size for packet in container.demux() if packet.size)
    found = rows(spoiled(clip(name), tmp_path, lambda content: hole(content, 0.7, end / len(content))))
    assert [row[:2] for row in found] == [row[:2] for row in whole()]
    assert found[-1][2] is None


@pytest.mark.parametrize(
    ("name", "options"), [("a.webm", {"live": "1"}), ("b.mp4", {"movflags": "frag_keyframe+empty_moov"})]
)
def test_a_recording_that_states_no_length_does_not_end_early_in_silence(tmp_path, name, options):
    path = encode(tmp_path / name, counting(COUNT), "libvpx" if name == "a.webm" else "libx264", options=options)
    assert rows(path) == whole()
    with pytest.raises(MediaError, match="the rest of the video is unreadable"):
        rows(spoiled(path, tmp_path, lambda content: hole(content, 0.4, 1)))


@pytest.mark.parametrize("name", ["a.MTS", "hevc.ts", "a.wmv", "a.flv", "a.y4m"])
def test_other_formats_are_known_to_be_cut_short(clip, tmp_path, name):
    frames = []
    with pytest.raises(MediaError, match="cut short") as caught:
        frames.extend(read_video(spoiled(clip(name), tmp_path, lambda content: content[: len(content) // 2 + 7])))
    assert 15 < len(frames) == caught.value.frame


def test_joined_broadcasts_run_on(clip, tmp_path):
    path = spoiled(clip("a.mpg"), tmp_path, lambda content: 2 * content)
    expected = [(index, index, index % COUNT) for index in range(2 * COUNT)]
    assert rows(path) == expected
    assert rows(path, start=4) == expected[100:]
    path = encode(tmp_path / "a.ts", counting(COUNT), "libx264")
    assert rows(spoiled(path, tmp_path, lambda content: 2 * content)) == expected


@pytest.mark.parametrize(
    ("name", "codec", "first"), [("a.webm", "libvpx", 0), ("a.webm", "libvpx", 250), ("a.mkv", "libx264", 250)]
)
def test_joined_recordings_in_matroska_run_on(tmp_path, name, codec, first):
    parts = [
        encode(tmp_path / name, counting(COUNT), codec, ticks=range(t, t + COUNT)).read_bytes() for t in (first, 0)
    ]
    (tmp_path / name).write_bytes(b"".join(parts))
    assert rows(tmp_path / name) == [(index, index, index % COUNT) for index in range(2 * COUNT)]


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_broadcast_that_begins_between_key_frames_starts_at_its_first_picture(tmp_path, codec):
    path = encode(tmp_path / "a.ts", counting(COUNT), codec)
    found = rows(spoiled(path, tmp_path, lambda content: content[len(content) // 188 // 4 * 188 :]))
    assert found == [(index, index, number) for index, number in enumerate(range(found[0][2], COUNT))]
    assert len(found) >= COUNT / 2


@pytest.mark.parametrize("suffix", ["avi", "mkv"])
def test_a_packet_that_repeats_the_picture_is_a_frame(tmp_path, suffix):
    path = encode(
        tmp_path / f"a.{suffix}",
        counting(48),
        "mpeg4",
        settings={"bf": "0", "g": "3", "sc_threshold": "1000000000"},
        swap=not_coded,
    )
    expected = [(index, index, index - (index % 3 == 2)) for index in range(48)]
    assert rows(path) == expected
    assert rows(path, start=41 / 25) == expected[41:]


@pytest.mark.parametrize("name", ["a.mp4", "a.MTS", "a.mkv", "fields.h264"])
def test_two_field_packets_are_one_frame(tmp_path, name):
    path = write_fields(tmp_path / name, counting(40))
    assert rows(path) == whole(40)
    assert rows(path, start=33 / 25) == whole(40)[33:]


def test_a_picture_that_is_never_shown_is_no_frame(tmp_path):
    source = encode(tmp_path / "a.webm", counting(24), "libvpx")
    with av.open(str(source)) as container:
        content, packet = source.read_bytes(), [bytes(packet) for packet in container.demux(video=0)][17]
    source.write_bytes(content.replace(packet, bytes([packet[0] & ~0x10]) + packet[1:]))
    assert [number for _, _, number in rows(source)] == [*range(17), *range(18, 24)]


@pytest.mark.parametrize(("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video")])
def test_interlaced_frames_show_one_moment(tmp_path, photo, name, codec):
    first, second = photo[40:168, 160:288], photo[40:168, 172:300]
    combed = np.where(np.arange(128)[:, None, None] % 2, second, first)
    path = encode(tmp_path / name, [combed] * 3, codec, settings={"flags": "+ildct+ilme", "qmax": "4"})
    assert np.abs(combed.astype(int) - first).mean() > 15
    for frame in read_video(path):
        assert min(np.abs(frame.pixels.astype(int) - moment).mean() for moment in (first, second)) < 8


def test_every_nth_frame_and_all_damaged_ones(clip, tmp_path):
    assert rows(clip("a.mp4"), start=0.5, end=2, every=5) == whole()[15:50:5]
    assert count_frames(clip("a.mp4"), Selection(0.6, 2, 5)) == 7
    path = spoiled(clip("a.avi"), tmp_path, hole)
    assert rows(path, every=50) == [row for row in rows(path) if row[0] % 50 == 0 or row[2] is None]


def test_a_range_beyond_the_end_says_where_that_is(clip):
    with pytest.raises(MediaError, match=r"last frame is at 2\.840 s"):
        rows(clip("a.mp4"), start=3)


@pytest.mark.parametrize(
    "wrong", [{"start": -1}, {"start": np.nan}, {"start": 2, "end": 2}, {"every": 0}, {"every": 1.5}, {"frames": 0}]
)
def test_a_wrong_selection_is_refused(wrong):
    with pytest.raises(ValueError, match=f"{[*wrong][-1]} must"):
        Selection(**wrong)


def test_the_shape_of_pixels_is_reported(tmp_path):
    path = encode(tmp_path / "a.mpg", counting(3), "mpeg2video", aspect=Fraction(2, 3))
    assert {(frame.pixels.shape, frame.pixel_aspect) for frame in read_video(path)} == {((64, 128, 3), Fraction(2, 3))}


def test_content_decides_where_the_suffix_does_not(clip, tmp_path):
    (tmp_path / "code.ts").write_text("export const a = 1;")
    (tmp_path / "table.dat").write_text("1 2 3\n" * 500)
    (tmp_path / "vcd.dat").write_bytes(clip("a.mpg").read_bytes())
    assert find_sources([str(tmp_path)]) == ([str(tmp_path / "vcd.dat")], 2)
    (tmp_path / "download").write_bytes(clip("a.wmv").read_bytes())
    (tmp_path / "notes.txt").write_text("words\n" * 500)
    Image.new("RGB", (9, 9)).save(tmp_path / "photo", "JPEG")
    assert [is_video(tmp_path / name) for name in ("download", "notes.txt", "photo")] == [True, False, False]


def test_a_folder_is_a_clip_at_a_given_rate(tmp_path):
    for index, pixels in enumerate(counting(12)):
        Image.fromarray(pixels).save(tmp_path / f"frame{index + 1}.png")
    (tmp_path / "frame4.png").write_text("lost")
    assert rows(tmp_path, frames=25) == [*whole(3), (3, 3, None), *whole(12)[4:]]
    assert rows(tmp_path, frames=12.5, start=0.4, every=5) == [(5, 10, 5), (10, 20, 10)]
    assert "frame4.png" in list(read_video(tmp_path, Selection(frames=25)))[3].error
    with pytest.raises(MediaError, match="give `frames`"):
        rows(tmp_path)


def test_pages_are_a_clip_at_a_given_rate(tmp_path):
    first, *others = map(Image.fromarray, counting(5))
    first.save(tmp_path / "a.tif", save_all=True, append_images=others)
    first.save(tmp_path / "a.gif", save_all=True, append_images=others)
    for name in ("a.tif", "a.gif"):
        assert rows(tmp_path / name, frames=25) == whole(5)
        with pytest.raises(MediaError, match="give `frames`"):
            rows(tmp_path / name)


def test_an_offset_before_the_files_start_does_not_cost_the_clip(clip, tmp_path):
    frames = []
    with pytest.raises(MediaError, match="cut short"):
        frames.extend(
            read_video(spoiled(clip("a.flv"), tmp_path, lambda content: _live_flv(content)[:-999] + b"\1" * 4))
        )
    assert len(frames) == COUNT - 1


def _live_flv(content):
    """Without a length in its header, FFmpeg seeks back by the number in the last four bytes."""
    return content.replace(b"duration", b"duratiom", 1)
