"""A model for another runtime: converted, run there, compared with its source, and only then written."""

import os
import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from smsnet.core.errors import InputError, SmsnetError
from smsnet.core.geometry import Size
from smsnet.export.formats import Format, choose_format
from smsnet.models.catalogue import open_model
from smsnet.models.model_file import ModelFile, ModelSpec

if TYPE_CHECKING:
    from smsnet.export.agreement import Agreement


@dataclass(frozen=True)
class Export:
    """What was written. `agreement` is None if the format's runtime does not exist on this kind of machine."""

    format: Format
    spec: ModelSpec
    files: tuple[Path, ...]
    agreement: "Agreement | None"

    @property
    def size(self) -> int:
        """In bytes."""
        parts = (part for file in self.files for part in (file, *file.rglob("*")))
        return sum(part.stat().st_size for part in parts if part.is_file())


def export_model(
    model: str | os.PathLike[str] | ModelFile,
    out: str | os.PathLike[str],
    format: str | None = None,
    *,
    precision: str = "fp32",
    photos: Sequence[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    size: Size | None = None,
    report: Callable[[str], None] = lambda step: None,
) -> Export:
    """Write a pose network or a detector for another runtime. If anything fails, `out` is left as it was.

    Args:
        model: "tiny", "small", "large", "huge", "mpii", "detector" or a model file.
        format: "onnx", "ncnn", "litert" or "coreml"; by default the one that `out`'s suffix names.
        precision: "fp32", "fp16" or "int8".
        photos: photos, folders or one label file, to check the export on. int8 needs them, to calibrate on too.
        size: the height and width of a detector's input.
        report: is told each step as it starts.
    """
    out = Path(out)
    chosen = choose_format(format, out, precision)
    if out.is_dir() and not (chosen.name == "coreml" and (out / "Manifest.json").is_file()):
        raise InputError(f"{out} is a folder. Name a file to write.")
    source = _sized(open_model(model), size)
    converter = chosen.converter()
    from smsnet.export.agreement import compare, require_agreement
    from smsnet.export.samples import gather_samples

    names = [photos] if isinstance(photos, str | os.PathLike) else photos
    samples = gather_samples(source.spec, names, calibrate=precision == "int8")
    report(f"Converting {source.name} to {chosen.title}, {precision}")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out.parent) as folder:
        draft = Path(folder, "draft", out.name).absolute()
        draft.parent.mkdir()
        try:
            # The converters warn about their own insides; the comparison is what tells whether they worked.
            with warnings.catch_warnings(action="ignore"):
                converter.write(source, draft, precision, samples.calibration)
                run = converter.load(draft, source.spec.kind)
            report("Checking")
            agreement = None if run is None else compare(source, run, samples.check)
            if agreement is not None:
                require_agreement(agreement, precision)
        except (InputError, OSError):
            raise
        except Exception as error:  # Four converters, each with errors of its own.
            cause = " ".join(str(error).split())[:400].rstrip(".")
            cure = " Calibrate on more photos, or export as fp16." if precision == "int8" else ""
            raise SmsnetError(
                f"The {chosen.title} export of {source.name} failed, so nothing was written: {cause}.{cure}"
            ) from error
        return Export(chosen, source.spec, _publish(draft, out), agreement)


def _sized(model: ModelFile, size: Size | None) -> ModelFile:
    if size is None:
        return model
    if model.spec.kind == "pose":
        raise InputError("Only a detector's size can be chosen. A pose network keeps the size that it was trained at.")
    return replace(model, spec=replace(model.spec, input_size=size))


def _publish(draft: Path, out: Path) -> tuple[Path, ...]:
    """Move the draft and the files beside it into place."""
    moves = {file: out.with_name(file.name) for file in sorted(draft.parent.iterdir())}
    if not out.exists() and (taken := [target for target in moves.values() if target.exists()]):
        raise InputError(
            f"{out.name} comes with a file named {taken[0]}, but one is there already. Choose another name."
        )
    if out.is_dir():  # A folder cannot be renamed over another.
        out.rename(draft.parent.with_name("replaced"))
    return tuple(file.replace(target) for file, target in moves.items())
