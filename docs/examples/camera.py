"""Print each face's pose as the frames arrive:  python camera.py 0

The argument is a camera's index, or a video file. Stop it with Ctrl-C.
"""

import sys
import time

import cv2

import jaxface

live = sys.argv[1].isdigit()
capture = cv2.VideoCapture(int(sys.argv[1]) if live else sys.argv[1])
if not capture.isOpened():
    sys.exit(f"cannot open {sys.argv[1]}")

tracker = jaxface.Tracker(model=jaxface.load().only("pose"))
try:
    while capture.grab():
        time_s = time.monotonic() if live else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        frame = tracker.update(capture.retrieve()[1][..., ::-1], time_s)  # OpenCV's frames are BGR
        for number, face in zip(frame.ids, frame.faces, strict=True):
            print(f"frame {frame.index}, face {number}: yaw {face.pose.yaw_deg:.1f}, roll {face.pose.roll_deg:.1f}")
finally:
    capture.release()
