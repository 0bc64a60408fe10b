"""Shi Yating et al., on landmarks under a mouth-state constraint."""

from jaxface.models.ferns import FernCascade, FernConfig, load_ferns
from jaxface.models.mouth import ColourRule, MouthClassifier, MouthConfig, cut_mouth, load_mouth_classifier
from jaxface.ops import MouthConstraint, constrain_mouth, mouth_ratio, mouth_state
from jaxface.papers.mouth_constraint.classifier_fitting import fit_colour_rule
from jaxface.papers.mouth_constraint.experiment import run_experiment
from jaxface.papers.mouth_constraint.fern_fitting import Boosting, fit_ferns
from jaxface.stages.shipped.ferns import FernRefiner, load_fern_refiner

__all__ = [
    "Boosting",
    "ColourRule",
    "FernCascade",
    "FernConfig",
    "FernRefiner",
    "MouthClassifier",
    "MouthConfig",
    "MouthConstraint",
    "constrain_mouth",
    "cut_mouth",
    "fit_colour_rule",
    "fit_ferns",
    "load_fern_refiner",
    "load_ferns",
    "load_mouth_classifier",
    "mouth_ratio",
    "mouth_state",
    "run_experiment",
]
