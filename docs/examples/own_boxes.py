"""Measure the faces in another detector's boxes:  python own_boxes.py photo.jpg 170,60,110,120 ...

Each box is left,top,width,height, as OpenCV gives it. An upright crop of each face is saved as face0.png, ...
"""

import sys

import numpy as np
from PIL import Image

import jaxface

image = np.asarray(Image.open(sys.argv[1]).convert("RGB"))
given = np.array([text.split(",") for text in sys.argv[2:]], np.float32).reshape(-1, 4)
boxes = np.hstack([given[:, :2], given[:, :2] + given[:, 2:]])  # jaxface takes x0, y0, x1, y1

# There is one result for each box, in the same order, even if the box holds no face.
faces = jaxface.analyze(image, boxes=boxes, model=jaxface.load().only("pose"))
for index, face in enumerate(faces):
    if face.scores < 0.5:
        print(f"box {index}: no face")
        continue
    print(f"box {index}: yaw {face.pose.yaw_deg:.1f}, pitch {face.pose.pitch_deg:.1f}")
    crop = np.asarray(jaxface.align(image, face.landmarks, size=112))
    Image.fromarray(np.round(255 * crop).astype(np.uint8)).save(f"face{index}.png")
