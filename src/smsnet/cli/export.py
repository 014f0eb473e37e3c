"""smsnet export: a model for ONNX Runtime, ncnn, LiteRT or Core ML."""

import re
from pathlib import Path
from typing import Annotated

import typer

from smsnet.cli.common import SkeletonOption, say
from smsnet.core.errors import InputError


def command(
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write: .onnx, .param, .tflite or .mlpackage.")],
    model: Annotated[
        str,
        typer.Option("--model", "-m", help="tiny, small, large, huge, mpii, detector, or the path of a model file."),
    ] = "large",
    format: Annotated[
        str | None, typer.Option("--format", "-f", help="onnx, ncnn, litert or coreml; by default as --out ends.")
    ] = None,
    precision: Annotated[str, typer.Option(help="fp32, fp16, or int8 (which needs --photos).")] = "fp32",
    photos: Annotated[
        list[str] | None,
        typer.Option(help="A folder of photos, or a label file, to calibrate int8 on and to check the export with."),
    ] = None,
    size: Annotated[
        str | None, typer.Option(metavar="HEIGHTxWIDTH", help="A detector's input size, such as 192x320.")
    ] = None,
    skeleton: SkeletonOption = None,
    part: Annotated[
        str | None,
        typer.Option(help="Write only one of the model's networks: a crop size such as 192x128, or its own detector."),
    ] = None,
) -> None:
    """Write a model for phones, browsers and other programs, after checking it against its source."""
    from smsnet.export import export_model

    export = export_model(
        model,
        out,
        format,
        precision=precision,
        photos=photos or (),
        size=_size(size),
        skeleton=skeleton,
        part=part,
        report=say,
    )
    height, width = export.spec.input_size
    print(f"Wrote {', '.join(map(str, export.files))} ({export.size / 1e6:.2f} MB, {precision}).")
    if export.spec.kind == "detector" and export.format.free_size:
        print(f"It takes RGB pictures whose sides are multiples of 32, best scaled to fit {height}x{width}.")
    else:
        print(f"It takes RGB pictures {height} high and {width} wide.")
    if export.carried:
        print(f"For smsnet itself it also holds {', '.join(export.carried)}. --part {height}x{width} leaves that out.")
    for name in export.left_out:
        print(f"The model's part {name} is not in it. Export that with --part {name}.")
    if (found := export.agreement) is None:
        print(f"Not run, so not compared with its source: {export.format.title} runs only on macOS.")
        return
    things = "joints" if export.spec.kind == "pose" else "box corners"
    print(f"Run on {export.format.title} and compared with its source: its maps differ by {found.map_error:.2%}.")
    if found.worst_shift:
        print(f"Clear {things} moved {found.median_shift:.3f} pixels (median), {found.worst_shift:.3f} at most.")


def _size(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"([0-9]{1,6})x([0-9]{1,6})", text.lower())):
        raise InputError(f"--size is {text!r}, but it must be a height and a width, such as 192x320.")
    return int(match[1]), int(match[2])
