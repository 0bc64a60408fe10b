"""What tracking finds and what smoothing does on real clips:  python benchmarks/video.py CLIP..."""

import argparse
import json
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

import jaxface
from jaxface import ops
from jaxface.io.video_reader import read_video

RIGID = [*range(27, 37), 39, 42, 45]
"""The nose and the corners of the eyes."""

Run = list[dict[int, np.ndarray]]
"""For each frame, each face's landmarks by id, as complex numbers in square pixels."""


def points_of(frames: Iterable[jaxface.Frame]) -> Run:
    return [
        dict(zip(frame.ids.tolist(), frame.faces.landmarks @ np.array([float(frame.pixel_aspect), 1j]), strict=True))
        for frame in frames
    ]


def fed(images: list[np.ndarray], times_s: np.ndarray, *, smooth: bool) -> Run:
    return points_of(map(jaxface.Tracker(smooth=smooth).update, images, times_s))


def course(run: Run, start: np.ndarray) -> np.ndarray | None:
    """(frames, 68) for the face that begins nearest to `start`, if it is in every frame."""
    face = min(run[0], key=lambda face: np.abs(run[0][face] - start).mean())
    return np.array([faces[face] for faces in run]) if all(face in faces for faces in run) else None


def eye_height(points: np.ndarray) -> np.ndarray:
    return np.abs(points[:, [37, 38, 43, 44]] - points[:, [41, 40, 47, 46]]).mean(axis=1)


def lip_gap(points: np.ndarray) -> np.ndarray:
    return np.abs(points[:, 62] - points[:, 66])


def jitter(points: np.ndarray) -> float:
    """The rigid points' mean second difference, with each frame's neighbours shifted, turned and scaled onto it."""
    rigid = points[:, RIGID] - points[:, RIGID].mean(axis=1, keepdims=True)
    now = rigid[1:-1]
    before, after = (
        other * (np.sum(now * other.conj(), axis=1) / np.sum(np.abs(other) ** 2, axis=1))[:, None]
        for other in (rigid[:-2], rigid[2:])
    )
    return float(np.abs(before - 2 * now + after).mean())


def steadiness(points: np.ndarray, raw: np.ndarray, mirrored: np.ndarray, times_s: np.ndarray) -> dict[str, float]:
    """The unsmoothed points of the mirrored clip have the same real motion, and as much noise of their own."""

    def disagreement(some: np.ndarray) -> float:
        return float(np.mean(np.abs(np.diff(some - mirrored, axis=0)) ** 2))

    def kept(size: Callable[[np.ndarray], np.ndarray]) -> float:
        ours, unsmoothed, other = (size(some)[3:] - size(some)[:-3] for some in (points, raw, mirrored))
        quickest = np.sign(other) * (np.abs(other) >= np.quantile(np.abs(other), 0.95))
        return 100 * (ours @ quickest) / (unsmoothed @ quickest)

    percent, speed = 100 / np.abs(raw[:, 45] - raw[:, 36]).mean(), np.gradient(mirrored, times_s, axis=0)
    return {
        "jitter": percent * jitter(points),
        "step error": percent * np.sqrt(max(0, disagreement(points) - disagreement(raw) / 2)),
        "second difference": percent * np.abs(np.diff(points, 2, axis=0)).mean(),
        "lag, ms": 1000 * np.vdot(speed, raw - points).real / np.vdot(speed, speed).real,
        "lids kept, %": kept(eye_height),
        "lips kept, %": kept(lip_gap),
    }


def found(run: Run, photos: Run) -> dict[str, int]:
    same = [
        any(abs(np.mean(ours - face)) < np.ptp(face.imag) / 2 for ours in tracked.values())
        for tracked, faces in zip(run, photos, strict=True)
        for face in faces.values()
    ]
    return {"as photos": len(same), "of those tracked": sum(same), "ids": len(set().union(*run))}


def figures(clip: Path) -> dict[str, dict]:
    """Steadiness is the mean over the faces that are in every frame."""
    frames = [frame.squared() for frame in read_video(clip)]
    images, times_s = [f.pixels for f in frames if f.pixels is not None], np.array([f.time_s for f in frames])
    if len(images) < len(frames):
        raise ValueError(f"{clip} has damaged frames")
    runs = {
        "raw": points_of(jaxface.analyze_video(clip, smooth=False)),
        "smoothed": points_of(jaxface.analyze_video(clip)),
        "Tracker": fed(images, times_s, smooth=True),
    }
    mirrored = [
        {face: images[0].shape[1] - 1 - points[ops.MIRROR].conj() for face, points in faces.items()}
        for faces in fed([image[:, ::-1] for image in images], times_s, smooth=False)
    ]
    result: dict[str, dict] = {"faces": found(runs["raw"], points_of(jaxface.analyze_video(clip, track=False)))}
    for name, run in runs.items():
        courses = [[course(each, start) for each in (run, runs["raw"], mirrored)] for start in run[0].values()]
        rows = [steadiness(a, b, c, times_s) for a, b, c in courses if not (a is None or b is None or c is None)]
        result[name] = {key: round(float(np.mean([row[key] for row in rows])), 3) for key in (rows[0] if rows else ())}
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="+", type=Path)
    for path in parser.parse_args().clips:
        print(json.dumps({path.name: figures(path)}), flush=True)
