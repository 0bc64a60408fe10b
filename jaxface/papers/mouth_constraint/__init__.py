"""Shi Yating et al., on landmarks under a mouth-state constraint."""

from jaxface.models.ferns import FernCascade, FernConfig
from jaxface.models.mouth import ColourRule, MouthClassifier, MouthConfig, cut_mouth
from jaxface.ops import MouthConstraint, constrain_mouth, mouth_ratio, mouth_state
from jaxface.papers.mouth_constraint.classifier_fitting import fit_colour_rule
from jaxface.papers.mouth_constraint.experiment import run_experiment
from jaxface.papers.mouth_constraint.fern_fitting import Boosting, fit_ferns

__all__ = [
    "Boosting",
    "ColourRule",
    "FernCascade",
    "FernConfig",
    "MouthClassifier",
    "MouthConfig",
    "MouthConstraint",
    "constrain_mouth",
    "cut_mouth",
    "fit_colour_rule",
    "fit_ferns",
    "mouth_ratio",
    "mouth_state",
    "run_experiment",
]
