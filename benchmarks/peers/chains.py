"""What users assemble today: dlib or MediaPipe for the points, `solvePnP`, and the `fer` package's model.

python chains.py dlib|mediapipe|mediapipe-irises FOLDER|VIDEO SHAPE.npy OUT.csv [MAX_FACES]

The CSV has jaxface's names for the columns that both have. SHAPE is a mean face (68, 3).
"""

import csv
import sys
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np
from tflite_runtime.interpreter import Interpreter

CLASSES = ("anger", "disgust", "fear", "happiness", "sadness", "surprise", "neutral")
# The vertices of Face Mesh nearest to the iBUG points.
MESH_68 = [
    *(127, 234, 93, 58, 172, 136, 149, 148, 152, 377, 378, 365, 397, 288, 323, 454, 356),
    *(70, 63, 105, 66, 107, 336, 296, 334, 293, 300, 168, 197, 5, 4, 75, 97, 2, 326, 305),
    *(33, 160, 158, 133, 153, 144, 362, 385, 387, 263, 373, 380),
    *(61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87),
]

Finder = Callable[[np.ndarray], list[np.ndarray]]
"""From a BGR image to the 68 points of each face."""


def dlib_finder(_tracking: bool, _max_faces: int) -> Finder:
    import dlib

    file = "face_recognition_models/models/shape_predictor_68_face_landmarks.dat"
    predictor = dlib.shape_predictor(str(distribution("face_recognition_models").locate_file(file)))
    detector = dlib.get_frontal_face_detector()

    def find(image: np.ndarray) -> list[np.ndarray]:
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        return [np.array([(p.x, p.y) for p in predictor(grey, box).parts()], float) for box in detector(grey, 0)]

    return find


def mediapipe_finder(tracking: bool, max_faces: int, *, irises: bool = False) -> Finder:
    from mediapipe.python.solutions.face_mesh import FaceMesh

    mesh = FaceMesh(static_image_mode=not tracking, max_num_faces=max_faces, refine_landmarks=irises)

    def find(image: np.ndarray) -> list[np.ndarray]:
        faces = mesh.process(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).multi_face_landmarks or []
        shapes = [[(face.landmark[i].x, face.landmark[i].y) for i in MESH_68] for face in faces]
        return [np.array(shape) * image.shape[1::-1] - 0.5 for shape in shapes]

    return find


FINDERS = {
    "dlib": dlib_finder,
    "mediapipe": mediapipe_finder,
    "mediapipe-irises": partial(mediapipe_finder, irises=True),
}


def images(source: Path) -> Iterator[tuple[Path, int, np.ndarray]]:
    if source.is_dir():
        yield from ((path, 0, cv2.imread(str(path))) for path in sorted(source.iterdir()))
        return
    video, index = cv2.VideoCapture(str(source)), 0
    while (frame := video.read()[1]) is not None:
        yield source, index, frame
        index += 1


def pose(model: np.ndarray, points: np.ndarray) -> list[float]:
    """Yaw, pitch and roll with jaxface's signs. The camera is far away and faces the head, as in AFLW2000's labels."""
    focal, (x, y) = 30 * np.ptp(points, axis=0).max(), points.mean(axis=0)
    camera = np.array([[focal, 0, x], [0, focal, y], [0, 0, 1]])
    _, turn, _ = cv2.solvePnP(model * [1, -1, -1], points, camera, None, flags=cv2.SOLVEPNP_SQPNP)
    r = cv2.Rodrigues(turn)[0] * np.outer([1, -1, -1], [1, -1, -1])
    return list(-np.degrees([np.arcsin(r[0, 2]), np.arctan2(-r[1, 2], r[2, 2]), np.arctan2(-r[0, 1], r[0, 0])]))


def chain(find: Finder, model: np.ndarray) -> Callable[[np.ndarray], list[np.ndarray]]:
    """From a BGR image to each face's box, pose, expression and points, in one row."""
    network = Interpreter(str(distribution("fer").locate_file("fer/data/emotion_model_quantized.tflite")))
    network.allocate_tensors()
    into, out_of = network.get_input_details()[0]["index"], network.get_output_details()[0]["index"]

    def row(image: np.ndarray, points: np.ndarray) -> np.ndarray:
        low, high = points.min(axis=0), points.max(axis=0)
        low[1] -= 0.25 * (high[1] - low[1])  # the forehead
        (left, top), (right, bottom) = np.clip([low, high], [[0], [1]], image.shape[1::-1]).astype(int)
        grey = cv2.cvtColor(image[min(top, bottom - 1) : bottom, min(left, right - 1) : right], cv2.COLOR_BGR2GRAY)
        network.set_tensor(into, cv2.resize(grey, (64, 64))[None, :, :, None].astype(np.float32) / 127.5 - 1)
        network.invoke()
        return np.concatenate([low, high, pose(model, points), network.get_tensor(out_of)[0], points.T.ravel()])

    return lambda image: [row(image, points) for points in find(image)]


def main(peer: str, source: str, shape_file: str, output: str, max_faces: str = "1") -> None:
    analyze = chain(FINDERS[peer](not Path(source).is_dir(), int(max_faces)), np.load(shape_file).astype(float))
    with open(output, "w", newline="") as file:
        writer = csv.writer(file)
        names = ["source", "frame", "box_x0", "box_y0", "box_x1", "box_y1", "yaw_deg", "pitch_deg", "roll_deg"]
        writer.writerow([*names, *(f"p_{c}" for c in CLASSES), *(f"{axis}_{i}" for axis in "xy" for i in range(68))])
        for path, frame, image in images(Path(source)):
            writer.writerows([path, frame, *row.round(3).tolist()] for row in analyze(image))


if __name__ == "__main__":
    main(*sys.argv[1:])
