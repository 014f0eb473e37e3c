"""Recipes: everything that decides the course of a run, as typed settings."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from smsnet.core.errors import InputError
from smsnet.models.catalogue import STACKS_BY_SIZE
from smsnet.models.model_file import MOST_STACKS
from smsnet.models.paper import DEFAULT_PARTS, VARIANTS

Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=0)]
Changes = dict[str, Any]
"""Settings by name. An augmentation's name is dotted: augment.rotation."""


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Augmentation(_Settings):
    """How samples are varied. A share is the chance of that change; docs/training.md describes each."""

    rotation: Annotated[float, Field(ge=0, le=180)] = 45
    rotated: Share = 0.6
    quarter_turn: Share = 0
    scale: tuple[Positive, Positive] = (0.75, 1.32)
    shift: Share = 0.1
    stretch: Annotated[float, Field(ge=0, lt=1)] = 0.1
    mirror: Share = 0.5
    vertical_flip: Share = 0
    half_body: Share = 0.2
    colour: Share = 0.7
    cutout: Share = 0.4
    nobody: Share = 0
    milder_from: Share = 0.85


class Recipe(_Settings):
    """The defaults are the `fast` recipe. docs/training.md describes each setting."""

    network: Literal["sms-net", "teacher", "detector"] = "sms-net"
    stacks: Annotated[int, Field(ge=1, le=MOST_STACKS)] = 4
    backbone: str = DEFAULT_PARTS["backbone"]
    encoder: Literal["shuffle-gated", "soft-gated"] = "shuffle-gated"
    decoder: Literal["multi-dilation", "3x3"] = "multi-dilation"
    extractor: Literal["shallow", "deep"] = "shallow"
    pretrained: bool = True
    input_size: tuple[int, int] | None = None
    joints: Literal["first", "all"] = "first"
    own_detector: bool = False
    small_size: tuple[int, int] | None = None
    parts_only: bool = False

    epochs: Positive = 60
    least_steps: Count = 0
    steps: Count | None = None
    minutes: Positive | None = None
    batch_size: Annotated[int, Field(ge=2, le=16384)] = 16
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0

    learning_rate: Positive = 6e-3
    backbone_rate: Positive = 1 / 3
    unfamiliar_rate: Positive = 1
    weight_decay: Annotated[float, Field(ge=0)] = 0.03
    beta2: Annotated[float, Field(gt=0, lt=1)] = 0.99
    clip: Positive | None = 5
    warmup_steps: Count = 150
    hold: Share = 0.3
    drops: tuple[Share, ...] = ()
    last_stack_weight: Positive = 2

    freeze: Literal["nothing", "backbone", "carried", "trunk"] = "nothing"
    freeze_norms: bool = False
    head_crops: Count = 640
    validations: Annotated[int, Field(ge=1)] = 10
    augment: Augmentation = Augmentation()

    @field_validator("input_size", "small_size", mode="before")
    @classmethod
    def _from_text(cls, size: Any) -> Any:
        return re.split(r"\s*[xX,]\s*", size.strip()) if isinstance(size, str) else size

    @field_validator("stacks", mode="before")
    @classmethod
    def _from_name(cls, stacks: Any) -> Any:
        return STACKS_BY_SIZE.get(stacks.lower(), stacks) if isinstance(stacks, str) else stacks

    @property
    def kind(self) -> str:
        return "detector" if self.network == "detector" else "pose"

    def flattened(self) -> Changes:
        return _flattened(self.model_dump(mode="json"))

    def total_steps(self, samples_an_epoch: float) -> int:
        if self.steps is not None:
            return self.steps
        return max(round(self.epochs * samples_an_epoch / self.batch_size), self.least_steps, 1)

    def rate_factor(self, step: int, progress: float) -> float:
        """The share of the learning rate to use, `progress` of the way through the run."""
        # A short run spends at most its first tenth warming up.
        warmth = min(1, max((step + 1) / max(self.warmup_steps, 1), progress * 10))
        decay = 1 if progress <= self.hold else (1 - progress) / (1 - self.hold)
        return warmth * decay * 0.1 ** sum(progress >= drop for drop in self.drops)


RECIPES = {
    "fast": Recipe(),
    "paper": Recipe(
        epochs=250,
        batch_size=24,
        learning_rate=2e-3,
        backbone_rate=1,
        weight_decay=0,
        beta2=0.999,
        clip=None,
        warmup_steps=0,
        hold=1,
        drops=(170 / 250, 200 / 250),
        last_stack_weight=1,
        validations=25,
        augment=Augmentation(
            rotation=30,
            rotated=1,
            scale=(0.75, 1.25),
            shift=0,
            stretch=0,
            vertical_flip=0.5,
            half_body=0,
            colour=0,
            cutout=0,
            milder_from=1,
        ),
    ),
    "fine-tune": Recipe(
        epochs=10,
        least_steps=400,
        learning_rate=3e-4,
        unfamiliar_rate=5,
        weight_decay=0,
        warmup_steps=30,
        freeze_norms=True,
        validations=8,
        augment=Augmentation(rotation=30, half_body=0.1, cutout=0.2),
    ),
    "teacher": Recipe(
        network="teacher",
        stacks=1,
        backbone="vit_base_patch14_dinov2.lvd142m",
        input_size=(320, 256),
        epochs=10,
        learning_rate=1.5e-3,
        backbone_rate=0.04,
        weight_decay=0.05,
        clip=2,
        hold=0.15,
    ),
    "detector": Recipe(
        network="detector",
        input_size=(320, 320),
        epochs=30,
        learning_rate=3e-3,
        weight_decay=0.05,
        augment=Augmentation(rotation=0, quarter_turn=0.15, scale=(0.4, 2), shift=0.15, cutout=0, nobody=0.1),
    ),
}
OWN_DETECTOR = Recipe(
    network="detector",
    epochs=10,
    least_steps=200,
    learning_rate=2e-3,
    weight_decay=0,
    warmup_steps=20,
    validations=2,
    augment=RECIPES["detector"].augment.model_copy(update={"scale": (0.6, 1.4)}),
)
"""The shipped detector, tuned to a subject that is no person."""
GPU_BATCH_SIZES = {"fast": 128, "teacher": 64, "detector": 128}


def variant_settings(name: str) -> Changes:
    if name.lower() not in VARIANTS:
        raise InputError(f"There is no variant {name!r}. The paper's are {', '.join(VARIANTS)}.")
    return dict(VARIANTS[name.lower()])


def read_recipe(name_or_file: str | None) -> tuple[str | None, Changes]:
    """A recipe's name and no changes, or a TOML file's `recipe` entry and its other settings."""
    if name_or_file is None or name_or_file.lower() in RECIPES:
        return name_or_file and name_or_file.lower(), {}
    path, names = Path(name_or_file), ", ".join(RECIPES)
    if not path.is_file():
        raise InputError(f"{path}: no such recipe. Give one of {names}, or a TOML file.")
    try:
        changes = _flattened(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValueError as error:
        raise InputError(f"{path}: not valid UTF-8 TOML ({error}).") from None
    base = str(changes.pop("recipe")).lower() if "recipe" in changes else None
    if base not in (None, *RECIPES):
        raise InputError(f"{path}: its recipe is {base!r}, but it must be one of {names}.")
    changed(Recipe(), changes, source=f"{path}: ")
    return base, changes


def parse_changes(assignments: Iterable[str]) -> Changes:
    """Settings from NAME=VALUE texts. A value is read as TOML, or else taken as text."""
    changes: Changes = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"The setting {assignment!r} has no value. Write NAME=VALUE, as in learning_rate=1e-3.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except ValueError:
            value = text
        changes |= _flattened({name: value})
    return changes


def changed(recipe: Recipe, changes: Changes, source: str = "") -> Recipe:
    """The recipe with some settings replaced, or an error naming the first one that is wrong."""
    known, fields = list(recipe.flattened()), recipe.model_dump()
    if str(changes.get("stacks")).lower() == "deep":
        changes = changes | {"stacks": 1, "extractor": "deep"}
    if "epochs" in changes:
        fields["least_steps"] = 0
    if "learning_rate" in changes:
        fields["unfamiliar_rate"] = 1
    for name, value in changes.items():
        if name not in known:
            nearest = difflib.get_close_matches(name, known, 1, 0.5)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"The settings are {', '.join(known)}."
            raise InputError(f"{source}There is no setting {name!r}. {hint}")
        group, _, key = name.rpartition(".")
        (fields[group] if group else fields)[key] = None if value == "none" else value
    try:
        return Recipe(**fields)
    except ValidationError as error:
        fault = error.errors()[0]
        name = ".".join(part for part in fault["loc"] if isinstance(part, str))
        raise InputError(f"{source}The setting {name} is {changes.get(name)!r}. {fault['msg']}.") from None


def _flattened(table: dict[str, Any], prefix: str = "") -> Changes:
    flat: Changes = {}
    for key, value in table.items():
        name = prefix + key.lower().replace("-", "_")
        flat |= _flattened(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
