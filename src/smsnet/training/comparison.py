"""Several variants, each trained over several seeds by one recipe, in one table."""

import json
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import timm
from accelerate import PartialState

from smsnet.core.errors import InputError
from smsnet.formats.claims import claim
from smsnet.models.costs import count_multiply_adds, count_parameters
from smsnet.models.model_file import ModelFile
from smsnet.models.paper import DEFAULT_PARTS, published
from smsnet.training.folder import RunFolder, versioned_json
from smsnet.training.loop import Callbacks
from smsnet.training.machine import Machine
from smsnet.training.parts import train
from smsnet.training.plan import TrainingPlan
from smsnet.training.recipes import Recipe, changed, variant_settings


def compare(
    plan: TrainingPlan,
    variants: Sequence[str],
    stacks: Sequence[str],
    seeds: int,
    out: Path,
    machine: Machine,
    callbacks: Callbacks,
) -> str | None:
    """Train each run in a folder of `out`, or resume it. Returns the table as Markdown, or None after Ctrl-C."""
    if plan.recipe.network != "sms-net" or plan.source is not None:
        raise InputError("Variants are compared from their backbones alone. Use the fast or the paper recipe.")
    if not variants or not stacks:
        raise InputError("There is nothing to compare. Name at least one variant and one size.")
    recipes: dict[tuple[str, int], Recipe] = {}
    for depth in stacks:
        for name in variants:
            parts = DEFAULT_PARTS | {"backbone": name} if timm.is_model(name) else variant_settings(name)
            recipe = changed(plan.recipe, parts | {"stacks": depth, "own_detector": False})
            recipes[name + "-deep" * (recipe.extractor == "deep"), recipe.stacks] = recipe
    with ExitStack() as resources:
        tables = None
        if PartialState(cpu=machine.chosen_device().type == "cpu").is_main_process:
            held = claim(out, ["comparison.md", "comparison.json"], "comparison", ours=_is_first_version)
            tables = resources.enter_context(held)
        folders: dict[tuple[str, int], list[RunFolder]] = {key: [] for key in recipes}
        # Seeds are the outer loop, so that an unfinished comparison has touched every variant.
        for seed in range(plan.recipe.seed, plan.recipe.seed + seeds):
            for (name, count), recipe in recipes.items():
                folder = out / f"{name}-{count}-stacks-seed-{seed}"
                callbacks.say(f"== {folder.name}")
                run = replace(plan, recipe=changed(recipe, {"seed": seed}))
                if train(run, folder, machine, callbacks).progress < 1:
                    return None
                folders[name, count].append(RunFolder(folder))
        if tables is None:
            return ""
        rows = [_row(name, runs) for (name, _), runs in folders.items()]
        texts = _markdown(rows), versioned_json({"recipe": plan.recipe.flattened(), "rows": rows})
        for draft, text in zip(tables.drafts, texts, strict=True):
            draft.write_text(text, encoding="utf-8")
        tables.publish()
        return texts[0]


def _is_first_version(path: Path) -> bool:
    """Whether it is one of two tables that agree, and so are untouched, from before the ledger knew them."""
    with suppress(OSError, ValueError, KeyError, TypeError, IndexError):
        rows = json.loads(path.with_suffix(".json").read_bytes())["rows"]
        return _markdown(rows) == path.with_suffix(".md").read_text(encoding="utf-8")
    return False


def _row(name: str, runs: list[RunFolder]) -> dict[str, Any]:
    """Each run counts with its last validation: its best would flatter the noisiest variant."""
    model = ModelFile.read(runs[0].last_model)
    results = [json.loads(run.results.read_bytes())["validations"][-1] for run in runs]
    paper = published(model.spec.architecture, model.spec.input_size)
    return {
        "variant": name,
        "stacks": model.spec.stacks,
        "parameters": count_parameters(model),
        "multiply_adds": count_multiply_adds(model, model.spec.input_size),
        "paper": paper and paper._asdict(),
        "runs": {figure: [result[figure] for result in results] for figure in results[0]},
    }


def _markdown(rows: list[dict[str, Any]]) -> str:
    figures = [name for name in ("AP", "AP50", "AR", "OKS", "PCKh@0.5", "PCKh@0.11") if name in rows[0]["runs"]]
    lines = [["Variant", "Stacks", "Parameters (M)", "Multiply-adds (G)", *figures, "Minutes a run"]]
    lines.append(["---"] * len(lines[0]))
    for row in rows:
        paper = row["paper"] or {}
        costs = [
            f"{row[key] / unit:.3f}" + (f" (paper {paper[key]:g})" if paper else "")
            for key, unit in (("parameters", 1e6), ("multiply_adds", 1e9))
        ]
        scores = [_mean_and_deviation(row["runs"][name]) for name in figures]
        lines.append([row["variant"], str(row["stacks"]), *costs, *scores, f"{fmean(row['runs']['seconds']) / 60:.1f}"])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _mean_and_deviation(values: list[float | None]) -> str:
    known = [value or 0.0 for value in values]
    return f"{fmean(known):.1f}" + (f" +/- {stdev(known):.1f}" if len(known) > 1 else "")
