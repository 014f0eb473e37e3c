"""Whether a command means the run that a folder holds."""

import hashlib
from dataclasses import replace
from typing import Any

from smsnet.core.joint_names import twins
from smsnet.models.catalogue import open_model
from smsnet.training.mixture import Mixture
from smsnet.training.plan import TrainingPlan
from smsnet.training.recipes import RECIPES, Recipe, changed

CHOSEN_FOR_THE_USER = ("batch_size", "input_size", "own_detector", "augment.")
"""Their defaults follow the machine or the shipped models, so a run keeps those that it began with."""
FIRST_SHIPPED = {
    "f60e5e6f16c6f418": "tiny",
    "a644de235b0be0eb": "small",
    "7fb8befe8f60b7bf": "large",
    "45c9abd6a5868835": "huge",
    "bc0cff052a780ffb": "mpii",
    "13f029cb823ac792": "detector",
}
"""Version 1 of run.json knew a shipped model only by the digest of its weights."""


def identity(plan: TrainingPlan) -> dict[str, Any]:
    """What run.json holds. A shipped model counts by name: once there is a checkpoint, its weights do not matter."""
    start = plan.shipped
    if plan.source and not start:
        weights = plan.source.weights
        start = hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights))).hexdigest()[:16]
    return {"data": plan.mixture.fingerprint(), "start": start, **plan.recipe.flattened(), "given": sorted(plan.given)}


def resumed(plan: TrainingPlan, stored: dict[str, Any]) -> tuple[TrainingPlan, list[str]]:
    """The plan as the stored run began it, and the ways in which it is still another run."""
    stored = Recipe().flattened() | stored
    if plan.start_is_default and stored["start"] is None:
        plan = TrainingPlan("fast", changed(RECIPES["fast"], plan.given), plan.mixture, given=plan.given)
    if plan.shipped and FIRST_SHIPPED.get(stored["start"]) == plan.shipped:
        # It had only the heads of its default skeleton, which decides what `freeze=carried` trains.
        plan, stored["start"] = replace(plan, source=open_model(plan.shipped)), plan.shipped
    if "given" not in stored and stored["data"] in _first_fingerprints(plan.mixture):
        stored["data"] = plan.mixture.fingerprint()
    given = {*plan.given, *stored.get("given", ())}
    kept = {name: value for name, value in stored.items() if name.startswith(CHOSEN_FOR_THE_USER) and name not in given}
    plan = replace(plan, recipe=changed(plan.recipe, kept))
    return plan, [
        f"its {name} differs" if name in ("data", "start") else f"its {name} is {stored[name]}, not {value}"
        for name, value in identity(plan).items()
        if name != "given" and stored[name] != value
    ]


def _first_fingerprints(mixture: Mixture) -> list[str]:
    """The labels as version 1 of run.json knew them: no box was widened, and LF_paw had no pair unless stated."""
    *sets, validation = (
        dataset.with_photos(p if p.stated_boxes is None else replace(p, boxes=p.stated_boxes) for p in dataset.photos)
        for dataset in (*mixture.sets, mixture.validation)
    )
    skeletons = [mixture.skeleton]
    if (own := mixture.skeleton) is not None:
        unknown = {joint for pair in twins(own.names) for joint in pair}
        skeletons.append(replace(own, mirror=tuple(i if {i, j} & unknown else j for i, j in enumerate(own.mirror))))
    return [
        replace(mixture, sets=tuple(sets), validation=validation, skeleton=each).fingerprint() for each in skeletons
    ]
