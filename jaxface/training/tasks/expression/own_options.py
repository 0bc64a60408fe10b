"""The choices that only an expression run has."""

from dataclasses import dataclass, fields, replace


@dataclass(frozen=True)
class ExpressionOptions:
    """None leaves the choice to the preset."""

    preset: str | None = None
    head: str | None = None
    backbone: str | None = None
    backbone_weights: str | None = None
    frozen_stages: int | None = None
    mirror: bool | None = None
    folds: int | None = None
    attribute: str | None = None

    def settled(self) -> "ExpressionOptions":
        """With the preset's choices filled in. Choices that contradict each other raise `ValueError`."""
        given = {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}
        chosen = replace(_PALSY if self.preset else _DEFAULT, **given)
        if self.preset and self.mirror:
            raise ValueError("the palsy preset never mirrors: asymmetry is its signal")
        if self.preset and self.attribute:
            raise ValueError("the palsy preset reads a folder for each patient, which has no --attribute")
        if chosen.backbone == SHIPPED_NETWORK and given.keys() & {"backbone_weights", "frozen_stages"}:
            raise ValueError("--backbone-weights and --frozen-stages need a --backbone")
        return chosen


SHIPPED_NETWORK = "shipped"
_DEFAULT = ExpressionOptions(head="flat", backbone=SHIPPED_NETWORK, mirror=True)
_PALSY = ExpressionOptions(head="tree", backbone="resnet34", mirror=False, folds=5)
