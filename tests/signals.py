"""Made-up signals over time, and tables of them."""

import csv

import numpy as np


def closing(times, *starts, shut_s=0.04, low=0.05):
    """An eye's openness: from each start it falls for 0.08 s, stays `low`, and rises for 0.16 s."""
    knots = np.cumsum([0, 0.08, shut_s, 0.16])
    return np.min([np.interp(times, start + knots, [1, low, low, 1]) for start in starts], axis=0)


def during(times, start, end):
    return (times >= start - 1e-9) & (times < end - 1e-9)


def track(times, source="a.mp4", face=0, frames=None, **signals):
    """The rows of one face. NaN becomes an empty cell."""
    signals = {"blink": 0} | signals if "eye_left_open" in signals else signals
    signals = {name: np.broadcast_to(signal, len(times)).round(4).tolist() for name, signal in signals.items()}
    return [
        {"source": source, "frame": frame, "time_s": round(float(times[i]), 6), "status": "ok", "face": face}
        | {name: None if np.isnan(signal[i]) else signal[i] for name, signal in signals.items()}
        for i, frame in enumerate(range(len(times)) if frames is None else frames)
    ]


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def busy(times):
    """Ten seconds in which each kind of event happens at a known time."""
    eyes, smile = closing(times, 1, 3, 8) * closing(times, 5, shut_s=1), 0.9 * during(times, 6, 8)
    return {
        "yaw_deg": 10 * np.sin(4 * np.pi * times) * during(times, 7, 8.5),
        "pitch_deg": -10 * np.sin(2 * np.pi * times) ** 2 * during(times, 1, 2),
        "mouth_ratio": 0.4 * np.sin(3 * np.pi * times) ** 2 * during(times, 2, 4),
        "p_happiness": 0.9 * during(times, 6, 7),
        "eye_left_open": eyes,
        "eye_right_open": eyes,
        "gaze_yaw_deg": np.where(times < 4, 3.0, 25.0),
        "gaze_pitch_deg": -2.0,
        "bs_mouthSmileLeft": smile,
        "bs_mouthSmileRight": smile,
    }
