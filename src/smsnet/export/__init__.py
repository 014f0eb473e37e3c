"""A model for another runtime: converted, run there, compared with its source, and only then written."""

import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from smsnet.core.choices import SkeletonName
from smsnet.core.errors import InputError, SmsnetError
from smsnet.core.geometry import Size
from smsnet.export.formats import ExportFormat, choose_format
from smsnet.formats.claims import claim
from smsnet.models.catalogue import ModelSource, open_model
from smsnet.models.model_file import DETECTOR_PART, ModelFile, ModelSpec

if TYPE_CHECKING:
    import numpy as np

    from smsnet.export.agreement import Agreement


@dataclass(frozen=True)
class Export:
    """What was written.

    Attributes:
        agreement: of the main network; None if the format's runtime does not exist on this kind of machine.
        carried, left_out: the model's other networks that are in the file too, and those that are not.
    """

    format: ExportFormat
    spec: ModelSpec
    files: tuple[Path, ...]
    agreement: "Agreement | None"
    carried: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()

    @property
    def size(self) -> int:
        """In bytes."""
        parts = (part for file in self.files for part in (file, *file.rglob("*")))
        return sum(part.stat().st_size for part in parts if part.is_file())


def export_model(
    model: ModelSource,
    out: str | os.PathLike[str],
    format: str | None = None,
    *,
    precision: str = "fp32",
    photos: Sequence[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    size: Size | None = None,
    skeleton: SkeletonName | None = None,
    part: str | None = None,
    report: Callable[[str], None] = lambda step: None,
) -> Export:
    """Write a pose network or a detector for another runtime. If anything fails, `out` is left as it was.

    Args:
        model: "tiny", "small", "large", "huge", "mpii", "detector" or a model file.
        format: "onnx", "ncnn", "litert" or "coreml"; by default the one that `out`'s suffix names.
        precision: "fp32", "fp16" or "int8".
        photos: photos, folders or one label file, to check the export on. int8 needs them, to calibrate on too.
        size: the height and width of a detector's input.
        skeleton: "coco", "full" or "mpii"; by default "coco" or a file's own.
        part: write only this one of the model's networks: a crop size such as "192x128", or its own "detector".
        report: is told each step as it starts.
    """
    out = Path(out)
    chosen = choose_format(format, out, precision)
    source = open_model(model, None if skeleton is None else "pose", skeleton)
    main = _sized(source if part is None else _part(source, part), size)
    carried, left_out = (main.parts, ()) if chosen.carries_parts else ({}, tuple(main.parts))
    chosen.converter()  # So that a missing library is named before anything imports it.
    from smsnet.export.pictures import gather_pictures

    names = [photos] if isinstance(photos, str | os.PathLike) else photos
    networks = {"": main, **carried}
    detector = source.parts.get(DETECTOR_PART, "detector")
    pictures = gather_pictures([each.spec for each in networks.values()], names, detector, precision == "int8")
    with claim(out.parent, chosen.file_names(out), "export") as held, tempfile.TemporaryDirectory() as scratch:
        paths = {name: Path(scratch, f"{index}{chosen.suffix}") for index, name in enumerate(carried)}
        drafts, agreements = {"": held.drafts[0].absolute(), **paths}, []
        for (name, network), (check, calibration) in zip(networks.items(), pictures, strict=True):
            report(f"Converting {f'{source.name} {name}'.strip()} to {chosen.title}, {precision}, and checking it")
            agreements.append(write_checked(network, chosen, drafts[name], precision, check, calibration))
        if carried:
            from smsnet.export.to_onnx import carry_parts

            carry_parts(drafts[""], paths)
        return Export(chosen, main.spec, tuple(held.publish()), agreements[0], tuple(carried), left_out)


def write_checked(
    network: ModelFile,
    format: ExportFormat,
    path: Path,
    precision: str,
    check: "np.ndarray",
    calibration: "np.ndarray | None" = None,
) -> "Agreement | None":
    """Convert one network, run the file on the `check` pictures, and fail if it is too far from its source."""
    converter = format.converter()
    from smsnet.export.agreement import compare, require_agreement

    try:
        # The converters warn about their own insides; the comparison is what tells whether they worked.
        with warnings.catch_warnings(action="ignore"):
            converter.write(network, path, precision, calibration)
            run = converter.load(path, network.spec.kind)
        return None if run is None else require_agreement(compare(network, run, check), precision)
    except (InputError, OSError):
        raise
    except Exception as error:  # Four converters, each with errors of its own.
        cause = " ".join(str(error).split())[:400].rstrip(".")
        cure = " Calibrate on more photos, or export as fp16." if precision == "int8" else ""
        raise SmsnetError(
            f"The {format.title} export of {network.name} failed, so nothing was written: {cause}.{cure}"
        ) from error


def _part(model: ModelFile, name: str) -> ModelFile:
    main = DETECTOR_PART if model.spec.kind == "detector" else "{}x{}".format(*model.spec.input_size)
    parts = {main: replace(model, parts={}), **model.parts}
    if name.lower() not in parts:
        raise InputError(f"{model.name} has no part {name!r}. It has {', '.join(parts)}.")
    return parts[name.lower()]


def _sized(model: ModelFile, size: Size | None) -> ModelFile:
    if size is None:
        return model
    if model.spec.kind == "pose":
        raise InputError("Only a detector's size can be set. Choose among a pose model's own sizes with --part.")
    return replace(model, spec=replace(model.spec, input_size=size))
