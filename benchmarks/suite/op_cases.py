"""Every function of `jaxface.ops`, with one example of its input at the size that the pipeline or a paper uses.

These need no Flax and no weights.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jaxface import ops
from suite.timing import Case, Work, placed

_BATCH_BYTES, _LARGEST_BATCH = 16e6, 4096


def op_cases() -> Iterator[Case]:
    for name, (example, settings) in _inputs().items():
        size = sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(example))
        large = 16 if name == "fit_shape_regression" else min(2 ** int(np.log2(_BATCH_BYTES / size)), _LARGEST_BATCH)
        if name in ("capsule_layer", "fit_morphable", "search_angles", "two_step_angles"):  # small input, much work
            large = 128
        yield Case("op", name, partial(_work, getattr(ops, name), example, settings), (1, large))


def _work(function: Callable, example: tuple, settings: dict[str, Any], batch: int, dtype: str, mesh: Mesh) -> Work:
    """`settings` that are arrays are shared by the batch, and the others are static."""

    def cast(leaf: Any) -> np.ndarray:
        leaf = np.asarray(leaf)
        return leaf.astype(jax.numpy.dtype(dtype)) if leaf.dtype.kind == "f" else leaf

    shared = {name: cast(value) for name, value in settings.items() if isinstance(value, np.ndarray)}
    examples = jax.tree.map(lambda leaf: np.repeat(cast(leaf)[None], batch, axis=0), example)

    def run(examples: tuple, shared: dict[str, jax.Array]) -> Any:
        return jax.vmap(partial(function, **settings | shared))(*examples)

    return Work(jax.jit(run), (placed(examples, mesh, split=True), placed(shared, mesh, split=False)))


def _inputs() -> dict[str, tuple[tuple, dict[str, Any]]]:
    rng = np.random.default_rng  # seeded by the shape, so that a new case changes no other's input
    normal, uniform = lambda *shape: rng(shape).normal(size=shape), lambda *shape: rng(shape).random(shape)
    solid, modes = normal(68, 3) * [4, 4, 2], 0.1 * normal(20, 68, 3)
    shape, seven = 100 + solid[:, :2] * [8, -8] + normal(68, 2), np.array(ops.SEVEN)
    pose, angles = ops.Pose(20.0, 10.0, 5.0), ops.Angles(10.0, 20.0, 5.0)
    view = ops.View(np.array([128.0, 128.0]), 150.0, np.array([0.1, 0.99]))
    transform, image, maps = np.array([[1.5, 0.1, 40], [-0.1, 1.5, 60]]), uniform(256, 256, 3), normal(24, 24, 68)
    corners = 384 * uniform(3000, 2)
    boxes, shares = np.hstack([corners, corners + 40]), np.full(8, 1 / 8)
    people = solid + 0.2 * normal(200, 68, 3)
    plain = {
        "box_area": (boxes[:100],),
        "box_iou": (boxes[:100, None], boxes[None, :100]),
        "constrain_mouth": (shape, np.int32(1)),
        "dynamic_routing": (normal(1024, 8, 16),),
        "fit_blendshapes": (normal(100), normal(24, 100), uniform(24)),
        "fit_similarity": (shape, shape + normal(68, 2)),
        "focal_loss": (normal(500), uniform(500)),
        "invert_transform": (transform,),
        "join_angles": (angles, angles),
        "lbp": (rng(0).integers(0, 256, (48, 48), np.uint8),),
        "margin_loss": (uniform(8), shares),
        "masked_mean": (normal(68), uniform(68)),
        "match_by_centre": (boxes[:16], boxes[8:24]),
        "nme_outer_eyes": (shape, shape + normal(68, 2)),
        "pose_error_deg": (pose, ops.Pose(25.0, 8.0, 1.0)),
        "pose_to_rotation": (pose,),
        "rotation_to_pose": (np.eye(3),),
        "sample_bilinear": (image, 255 * uniform(96, 96, 2)),
        "soft_argmax": (maps,),
        "heatmap_variance": (maps,),
        "soft_cross_entropy": (normal(8), shares),
        "squash": (normal(1024, 8),),
        "to_grey": (image,),
        "transform_points": (transform, shape),
        "tree_log_probs": (normal(8), normal(8, 100)),
        **dict.fromkeys(("eye_aspects", "face_box", "face_down", "face_view", "five_points"), (shape,)),
        **dict.fromkeys(("mouth_ratio", "mouth_state", "mouth_view"), (shape,)),
    }
    on_seven = (shape[seven],), {"model": solid[seven]}
    return {name: (example, {}) for name, example in plain.items()} | {
        "capsule_layer": ((normal(8, 1024),), {"weights": 0.05 * normal(8, 16, 8, 1024)}),
        "fit_morphable": ((shape,), {"mean": solid, "modes": modes, "weights": np.ones(68)}),
        "fit_shape_regression": ((people[..., :2], people), {"components": 20}),
        "heatmap_loss": ((maps, 23 * uniform(68, 2)), {"sigma": 0.7}),
        "point_loss": ((shape, shape + 1), {"knee": 0.04}),
        "resize_window": ((image, np.zeros(2), np.full(2, 200.0)), {"shape": (96, 96)}),
        "search_angles": (on_seven[0], {**on_seven[1], "start": angles}),
        "shape_offsets": ((shape, solid[:, :2]), {"anchors": np.arange(27, 48)}),
        "shrink": ((image,), {"factor": 2}),
        "suppress_boxes": ((boxes, uniform(3000)), {"count": 8, "max_iou": 0.3}),
        "view_transform": ((view,), {"size": 96}),
        "warp_affine": ((image, transform), {"shape": (96, 96)}),
        **dict.fromkeys(("fit_pose", "fit_rotation", "linear_angles", "two_step_angles"), on_seven),
    }
