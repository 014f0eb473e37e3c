"""smsnet info: a model's size, cost and provenance."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from smsnet.cli.common import JsonOption


def command(
    model: Annotated[
        str | None,
        typer.Argument(help="A size, deep, detector, or a model file. By default, a table of the shipped models."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show a model's parameters and multiply-adds beside the paper's, its joints, and where its weights came from."""
    from smsnet.models.catalogue import OTHER_SHIPPED, STACKS_BY_SIZE

    if model is not None:
        facts = _facts(model)
        print(json.dumps(facts) if as_json else _page(facts))
    else:
        shipped = {name: _facts(name) for name in (*STACKS_BY_SIZE, *OTHER_SHIPPED)}
        print(json.dumps(shipped) if as_json else _table(list(shipped.values())))


def _facts(name: str) -> dict[str, Any]:
    from smsnet.models.catalogue import open_model
    from smsnet.models.costs import count_multiply_adds, count_parameters
    from smsnet.models.paper import published

    model = _untrained_deep() if name == "deep" and not Path(name).is_file() else open_model(name)
    spec = model.spec
    row = published(spec.architecture, spec.input_size)
    return {
        "model": name,
        "kind": spec.kind,
        "architecture": spec.architecture,
        "input_size": spec.input_size,
        "parts": list(model.parts),
        "joints": spec.skeleton and spec.skeleton.names,
        "parameters": count_parameters(model),
        "multiply_adds": count_multiply_adds(model, spec.input_size),
        "paper": row and {"parameters": round(row.parameters * 1e6), "multiply_adds": round(row.multiply_adds * 1e9)},
        "provenance": spec.provenance,
    }


def _untrained_deep() -> Any:
    from smsnet.core.skeleton import COCO
    from smsnet.models.paper import COCO_CROP
    from smsnet.nn import SMSNet, to_model_file

    provenance = {"weights": "none are shipped. Train them with: smsnet train DATA --size deep --out run"}
    return to_model_file(SMSNet(1, extractor="deep"), COCO_CROP, COCO, provenance)


def _amount(facts: dict[str, Any], key: str) -> str:
    scale, unit = (1e6, "M") if key == "parameters" else (1e9, "G")
    if facts[key] is None:
        return "not counted: this model needs the torch extra"
    beside = f" (paper: {facts['paper'][key] / scale:.2f} {unit})" if facts["paper"] else ""
    return f"{facts[key] / scale:.3f} {unit}{beside}"


def _page(facts: dict[str, Any]) -> str:
    lines = [
        ("Model", f"{facts['model']} ({facts['kind']})"),
        ("Architecture", ", ".join(f"{key} {value}" for key, value in facts["architecture"].items())),
        ("Input", "{}x{} (height x width)".format(*facts["input_size"])),
        ("Also holds", ", ".join(facts["parts"])),
        ("Parameters", _amount(facts, "parameters")),
        ("Multiply-adds", _amount(facts, "multiply_adds")),
        ("Joints", ", ".join(facts["joints"] or ())),
        *((label.capitalize(), str(text)) for label, text in facts["provenance"].items()),
    ]
    # The text comes from the model file, so control characters are kept from the terminal.
    return "\n".join("".join(filter(str.isprintable, f"{label:<14} {text}")) for label, text in lines if text)


def _table(models: list[dict[str, Any]]) -> str:
    rows = [("Model", "Input", "Parameters", "Multiply-adds")]
    rows += [
        (
            facts["model"],
            "{}x{}".format(*facts["input_size"]),
            _amount(facts, "parameters"),
            _amount(facts, "multiply_adds"),
        )
        for facts in models
    ]
    return "\n".join("{:<10}{:<9}{:<25}{}".format(*row) for row in rows)
