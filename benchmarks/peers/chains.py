"""What users assemble today: dlib's HOG detector and 68 points, `solvePnP`, and the `fer` package's model.

`speed.py` runs this in an environment of its own:  python dlib_chain.py FOLDER SHAPE.npy OUT.csv
"""

import csv
import sys
from importlib.metadata import distribution
from pathlib import Path

import cv2
import dlib
import numpy as np
from tflite_runtime.interpreter import Interpreter

folder, shape_file, output = map(Path, sys.argv[1:])
shape = np.load(shape_file).astype(np.float64)[17:] * [1, -1, -1]
detector = dlib.get_frontal_face_detector()
points_file = "face_recognition_models/models/shape_predictor_68_face_landmarks.dat"
predictor = dlib.shape_predictor(str(distribution("face_recognition_models").locate_file(points_file)))
expression = Interpreter(str(distribution("fer").locate_file("fer/data/emotion_model_quantized.tflite")))
expression.allocate_tensors()
into, out_of = expression.get_input_details()[0]["index"], expression.get_output_details()[0]["index"]

with output.open("w", newline="") as file:
    writer = csv.writer(file)
    for path in sorted(folder.iterdir()):
        grey = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        height, width = grey.shape
        camera = np.array([[width, 0, width / 2], [0, width, height / 2], [0, 0, 1]])
        for box in detector(grey, 0):
            points = np.array([(point.x, point.y) for point in predictor(grey, box).parts()], np.float64)
            _, rotation, _ = cv2.solvePnP(shape, points[17:], camera, None, flags=cv2.SOLVEPNP_SQPNP)
            angles = cv2.RQDecomp3x3(cv2.Rodrigues(rotation)[0])[0]
            crop = cv2.resize(grey[max(box.top(), 0) : box.bottom(), max(box.left(), 0) : box.right()], (64, 64))
            expression.set_tensor(into, crop[None, :, :, None].astype(np.float32) / 127.5 - 1)
            expression.invoke()
            corners = box.left(), box.top(), box.right(), box.bottom()
            writer.writerow([path, *corners, *angles, *expression.get_tensor(out_of)[0], *points.T.ravel()])
