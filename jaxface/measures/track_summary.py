"""What one face did over time, gathered row by row."""

import math
from collections import deque
from functools import partial
from statistics import median_low
from typing import Any

from jaxface.io.columns import SHOWN_FROM
from jaxface.io.tracks import Clip, TrackRow
from jaxface.measures.episodes import Episodes, Moves, Swings
from jaxface.video.blinks import LONGEST_BLINK_S, Blink, BlinkDetector

SIGNALS = {
    *("eye_left_open", "eye_right_open", "blink", "gaze_yaw_deg", "gaze_pitch_deg", "yaw_deg", "pitch_deg"),
    *("roll_deg", "mouth_ratio", "mouth_visible", "bs_mouthsmileleft", "bs_mouthsmileright", "p_happiness"),
}
"""The columns that are read, where a table has them."""

_MOUTH_MOVE, _HEAD_MOVE_DEG = 0.1, 5.0
_ROLL_IS_SURE_DEG, _ON_A_SIDE_DEG = 45, 60
_SMILE_STARTS, _SMILE_LASTS = 0.5, 0.35
_LOOK_STARTS_DEG, _LOOK_LASTS_DEG = 10.0, 12.0
_SLOWEST_STEP_S = 0.105
"""Below ten frames a second, blinks and movements fall between the frames."""
_LEAD = 16
"""Rows that wait, until the clip's stride is known."""
_HOLE_S, _HOLE_STEPS = 1.0, 10
"""A frame that lasts longer than both stands before a stretch that the file has lost."""

Event = tuple[float, float, str]
"""Start, end and kind."""


class TrackSummary:
    """Give it one track's rows in order of time. With a list of `events`, it adds each one to it."""

    def __init__(self, clip: Clip, events: list[Event] | None) -> None:
        self.clip, self.events = clip, events
        self._waiting: deque[TrackRow] = deque()
        self._frames = self._stalls = 0
        self._start_s = self._end_s = self._step_s = math.nan
        self._seen_s = dict.fromkeys(("face", "eyes", "mouth", "smile", "pose", "gaze"), 0.0)
        self._blinks, self._blink_count, self._blinks_s, self._shut_s = BlinkDetector(), 0, 0.0, 0.0
        self._closures = Episodes(partial(self._report, "eyes_shut"), shortest_s=LONGEST_BLINK_S, pause_s=0.05)
        self._mouth_moves = Moves(_MOUTH_MOVE)
        self._moving = Episodes(partial(self._report, "mouth_moving"), shortest_s=0.2, pause_s=0.3)
        self._smiles = Episodes(partial(self._report, "smile"), shortest_s=0.3, pause_s=0.3)
        self._looks = Episodes(partial(self._report, "looking_at_camera"), shortest_s=0.2, pause_s=0.3)
        self._nods = Swings(partial(self._report, "nod"), degrees=_HEAD_MOVE_DEG, strokes=2)
        self._quarters = 0
        self._shakes = Swings(partial(self._report, "shake"), degrees=_HEAD_MOVE_DEG, strokes=3)
        self._episodes = self._closures, self._moving, self._smiles, self._looks

    def add(self, row: TrackRow) -> None:
        if self._waiting and not self._follows(self._waiting[-1], row):
            return
        self._waiting.append(row)
        if len(self._waiting) > _LEAD:
            self._take()

    def finish(self) -> dict[str, Any]:
        """The track's cells. What the table cannot tell is None."""
        while self._waiting:
            self._take()
        self._count(self._blinks.finish())
        for part in (*self._episodes, self._nods, self._shakes):
            part.finish()
        seen, blinks = self._seen_s, self._blink_count
        dense = seen["face"] <= _SLOWEST_STEP_S * self._frames
        if self.events and not dense:
            self.events[:] = [event for event in self.events if event[2] in ("eyes_shut", "smile", "looking_at_camera")]
        eyes = dense and seen["eyes"]
        return {
            "frames": self._frames,
            "start_s": self._start_s,
            "end_s": self._end_s,
            "seen_s": seen["face"],
            "eyes_seen_s": seen["eyes"] or None,
            "blinks": blinks if eyes else None,
            "blinks_per_min": 60 * blinks / eyes if eyes else None,
            "blink_mean_s": self._blinks_s / blinks if eyes and blinks else None,
            "eyes_shut_s": self._shut_s if seen["eyes"] else None,
            "mouth_seen_s": seen["mouth"] or None,
            "mouth_moving_s": self._moving.total_s if dense and seen["mouth"] else None,
            "smiles": self._smiles.count if seen["smile"] else None,
            "smile_s": self._smiles.total_s if seen["smile"] else None,
            "nods": self._nods.count if dense and seen["pose"] else None,
            "shakes": self._shakes.count if dense and seen["pose"] else None,
            "looking_at_camera_s": self._looks.total_s if seen["gaze"] else None,
        }

    def _follows(self, last: TrackRow, row: TrackRow) -> bool:
        """Some cameras stamp two frames alike now and then. The second is left out."""
        if row.frame == last.frame:
            raise ValueError(f"has frame {row.frame} twice; remove the repeated rows")
        if row.frame < last.frame:
            raise ValueError(f"has frame {row.frame} after frame {last.frame}; sort the table by frame, rising")
        self._stalls += row.time_s == last.time_s
        if row.time_s < last.time_s or self._stalls > _LEAD + self._frames / 10:
            raise ValueError(f"has a time_s of {row.time_s:g} after {last.time_s:g}; were the times rounded or edited?")
        return row.time_s > last.time_s

    def _take(self) -> None:
        row = self._waiting.popleft()
        if not self._frames:
            self._start_s, self._step_s = row.time_s, self._first_step_s(row)
        gap_s = 0.0
        if self._waiting:
            until_next_s, adjacent = self._waiting[0].time_s - row.time_s, self._adjacent(row, self._waiting[0])
            if adjacent and until_next_s <= max(_HOLE_S, _HOLE_STEPS * self._step_s):
                self._step_s = until_next_s
            else:
                self._step_s = min(self._step_s, until_next_s)
                gap_s = until_next_s - self._step_s
        self._frames, self._end_s = self._frames + 1, row.time_s + self._step_s
        self._seen_s["face"] += self._step_s
        self._eyes(row.time_s, row.values)
        self._head(row.time_s, row.values)
        if row.values.get("mouth_visible", 1.0) < SHOWN_FROM:
            self._mouth_moves = Moves(_MOUTH_MOVE)
            self._moving.skip(self._step_s)
            self._smiles.skip(self._step_s)
        else:
            self._mouth(row.time_s, row.values)
        if gap_s:
            self._count(self._blinks.update(self._end_s, math.nan, math.nan))
            self._mouth_moves = Moves(_MOUTH_MOVE)
            for episodes in self._episodes:
                episodes.skip(gap_s)

    def _adjacent(self, row: TrackRow, then: TrackRow) -> bool:
        return then.frame - row.frame == self.clip.stride

    def _first_step_s(self, first: TrackRow) -> float:
        pairs = zip([first, *self._waiting], self._waiting, strict=False)
        steps = [then.time_s - row.time_s for row, then in pairs if self._adjacent(row, then)]
        return median_low(steps) if steps else self.clip.step_s

    def _eyes(self, time_s: float, values: dict[str, float]) -> None:
        left, right = values.get("eye_left_open", math.nan), values.get("eye_right_open", math.nan)
        self._count(self._blinks.update(time_s, left, right))
        shut, covered = False, math.isnan(left) and math.isnan(right)
        if not covered:
            self._seen_s["eyes"] += self._step_s
            if shut := self._blinks.shut:
                self._shut_s += self._step_s
                self._closures.add(time_s, self._end_s)
        off_deg = math.hypot(values.get("gaze_yaw_deg", math.nan), values.get("gaze_pitch_deg", math.nan))
        if not math.isnan(off_deg):
            self._seen_s["gaze"] += self._step_s
            if not shut and off_deg <= (_LOOK_LASTS_DEG if self._looks.reaches(time_s) else _LOOK_STARTS_DEG):
                self._looks.add(time_s, self._end_s)
        elif covered:
            self._looks.skip(self._step_s)

    def _head(self, time_s: float, values: dict[str, float]) -> None:
        yaw, pitch = values.get("yaw_deg", math.nan), values.get("pitch_deg", math.nan)
        if not math.isnan(yaw + pitch):
            self._seen_s["pose"] += self._step_s
            roll = values.get("roll_deg", 0.0)
            if abs(yaw) < _ROLL_IS_SURE_DEG and abs((roll - 90 * self._quarters + 180) % 360 - 180) > _ON_A_SIDE_DEG:
                self._quarters = round(roll / 90)
            own = complex(yaw, pitch) / 1j**self._quarters  # in a sideways clip, a nod is a change of yaw
            yaw, pitch = own.real, own.imag
            self._nods.update(time_s, pitch, yaw)
            self._shakes.update(time_s, yaw, pitch)

    def _mouth(self, time_s: float, values: dict[str, float]) -> None:
        if not math.isnan(ratio := values.get("mouth_ratio", math.nan)):
            self._seen_s["mouth"] += self._step_s
            if move := self._mouth_moves.update(time_s, ratio):
                self._moving.add(move.start_s, move.end_s)
        # The corners alone take a grimace for a smile.
        corners = (values.get("bs_mouthsmileleft", math.nan) + values.get("bs_mouthsmileright", math.nan)) / 2
        if signs := [sign for sign in (corners, values.get("p_happiness", math.nan)) if not math.isnan(sign)]:
            smile = sum(signs) / len(signs)
            self._seen_s["smile"] += self._step_s
            if smile >= (_SMILE_LASTS if self._smiles.reaches(time_s) else _SMILE_STARTS):
                self._smiles.add(time_s, self._end_s)

    def _count(self, blink: Blink | None) -> None:
        if blink:
            self._blink_count += 1
            self._blinks_s += blink.end_s - blink.start_s
            self._report("blink", *blink)

    def _report(self, kind: str, start_s: float, end_s: float) -> None:
        if self.events is not None:
            self.events.append((start_s, end_s, kind))
