"""Pure functions of one example. Batch them with `jax.vmap`."""

from jaxface.ops.blendshapes import fit_blendshapes, shape_offsets
from jaxface.ops.boxes import box_area, box_iou, suppress_boxes
from jaxface.ops.capsules import capsule_layer, dynamic_routing, squash
from jaxface.ops.heatmaps import heatmap_loss, heatmap_variance, soft_argmax
from jaxface.ops.losses import focal_loss, margin_loss, masked_mean, point_loss, soft_cross_entropy
from jaxface.ops.metrics import match_by_centre, nme_outer_eyes, pose_error_deg
from jaxface.ops.morphable import fit_morphable
from jaxface.ops.mouth import MouthConstraint, constrain_mouth, mouth_ratio, mouth_state
from jaxface.ops.pose import Pose, fit_pose, fit_rotation, pose_to_rotation, rotation_to_pose
from jaxface.ops.shape_regression import ShapeRegression, fit_shape_regression
from jaxface.ops.shapes import MIRROR, MOUTH, eye_aspects, face_box, face_down, face_view, five_points, mouth_view
from jaxface.ops.similarity import fit_similarity, invert_transform, transform_points
from jaxface.ops.texture import lbp, to_grey
from jaxface.ops.tree import tree_log_probs
from jaxface.ops.two_step_pose import SEVEN, Angles, join_angles, linear_angles, search_angles, two_step_angles
from jaxface.ops.views import View, view_transform
from jaxface.ops.warp import resize_window, sample_bilinear, shrink, warp_affine

__all__ = [
    "MIRROR",
    "MOUTH",
    "SEVEN",
    "Angles",
    "MouthConstraint",
    "Pose",
    "ShapeRegression",
    "View",
    "box_area",
    "box_iou",
    "capsule_layer",
    "constrain_mouth",
    "dynamic_routing",
    "eye_aspects",
    "face_box",
    "face_down",
    "face_view",
    "fit_blendshapes",
    "fit_morphable",
    "fit_pose",
    "fit_rotation",
    "fit_shape_regression",
    "fit_similarity",
    "five_points",
    "focal_loss",
    "heatmap_loss",
    "heatmap_variance",
    "invert_transform",
    "join_angles",
    "lbp",
    "linear_angles",
    "margin_loss",
    "masked_mean",
    "match_by_centre",
    "mouth_ratio",
    "mouth_state",
    "mouth_view",
    "nme_outer_eyes",
    "point_loss",
    "pose_error_deg",
    "pose_to_rotation",
    "resize_window",
    "rotation_to_pose",
    "sample_bilinear",
    "search_angles",
    "shape_offsets",
    "shrink",
    "soft_argmax",
    "soft_cross_entropy",
    "squash",
    "suppress_boxes",
    "to_grey",
    "transform_points",
    "tree_log_probs",
    "two_step_angles",
    "view_transform",
    "warp_affine",
]
