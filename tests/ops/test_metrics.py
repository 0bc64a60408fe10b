import numpy as np
from checks import agrees, drawn_face, is_finite
from scipy.spatial.distance import euclidean

from jaxface import ops


def test_nme(rng):
    def reference(predicted, true):
        return 100 * np.mean(list(map(euclidean, predicted, true))) / euclidean(true[36], true[45])

    agrees(ops.nme_outer_eyes, reference, [tuple(drawn_face() + rng.normal(0, 2, (2, 68, 2))) for _ in range(3)])
    is_finite(ops.nme_outer_eyes, np.zeros((68, 2)), np.zeros((68, 2)))


def test_pose_error_goes_the_short_way_round(rng):
    cases = [(ops.Pose(*a), ops.Pose(*b)) for a, b in rng.uniform(-180, 180, (8, 2, 3))]
    agrees(ops.pose_error_deg, lambda a, b: np.abs(np.angle(np.exp(1j * np.radians(np.subtract(a, b))), True)), cases)
    is_finite(ops.pose_error_deg, cases[0][0], cases[0][0])


def test_matching_by_centre(rng):
    def squares(centres, sides):
        return np.hstack([centres - sides[:, None] / 2, centres + sides[:, None] / 2])

    def reference(found, true):
        hits, taken = np.zeros(len(found), bool), np.zeros(len(true), bool)
        for i, box in enumerate(found):
            offsets = [euclidean(box[:2] + box[2:], t[:2] + t[2:]) / 2 for t in true]
            for j in np.argsort(offsets):
                size = true[j, 2] - true[j, 0]
                if not taken[j] and offsets[j] < 0.4 * size and 0.45 <= (box[2] - box[0]) / size <= 1.6:
                    hits[i] = taken[j] = True
                    break
        return hits, taken

    cases = [tuple(squares(rng.uniform(0, 25, (n, 2)), rng.uniform(8, 30, n)) for n in (7, 4)) for _ in range(10)]
    agrees(ops.match_by_centre, reference, cases)
