import numpy as np
from checks import agrees, is_finite

from jaxface import ops


def random_boxes(rng, count):
    corner = rng.integers(0, 20, (count, 2))
    return np.hstack([corner, corner + rng.integers(1, 14, (count, 2))]).astype(float)


def pixels(box):
    return {(x, y) for x in range(int(box[0]), int(box[2])) for y in range(int(box[1]), int(box[3]))}


def counted_iou(a, b):
    return len(pixels(a) & pixels(b)) / len(pixels(a) | pixels(b))


def test_area_and_iou_count_pixels(rng):
    cases = [tuple(random_boxes(rng, 2)) for _ in range(30)]
    agrees(ops.box_iou, counted_iou, cases)
    agrees(ops.box_area, lambda box: len(pixels(box)), [case[:1] for case in cases] + [(np.array([5.0, 5, 2, 2]),)])


def test_suppression_is_greedy(rng):
    def reference(boxes, scores):
        kept = []
        for i in np.argsort(-scores):
            if scores[i] > 0.5 and all(counted_iou(boxes[i], boxes[k]) <= 0.21 for k in kept):
                kept.append(i)
        kept = np.array(kept[:6], int)
        return np.pad(kept, (0, 6 - len(kept))), np.pad(scores[kept], (0, 6 - len(kept)))

    cases = [(random_boxes(rng, 25), rng.random(25) * top) for top in (0.4, 0.55, 0.7, 1, 1)]
    agrees(lambda *a: ops.suppress_boxes(*a, count=6, max_iou=0.21, min_score=0.5), reference, cases)


def test_finite_for_empty_boxes():
    is_finite(ops.box_iou, np.zeros(4), np.zeros(4))
    is_finite(lambda *a: ops.suppress_boxes(*a, count=5, max_iou=0.3)[1], np.zeros((3, 4)), np.ones(3))
