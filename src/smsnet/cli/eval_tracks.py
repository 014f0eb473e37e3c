"""`smsnet eval-tracks`: identities and joints through time, on labelled clips."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

from smsnet.cli.common import (
    DetectorOption,
    ExactOption,
    FastOption,
    JsonOption,
    ModelOption,
    SubjectsOption,
    ThreadsOption,
    progress_bar,
    say,
)
from smsnet.core.errors import InputError


def command(
    data: Annotated[Path, typer.Argument(help="A folder of MOT sequences, or of clips with their joints in JSON.")],
    model: ModelOption = "large",
    predictions: Annotated[
        Path | None, typer.Option(help="Score a MOT file, or a folder of SEQUENCE.txt, and run no model.")
    ] = None,
    results: Annotated[Path | None, typer.Option(help="Write the tracks to this folder, as SEQUENCE.txt.")] = None,
    as_json: JsonOption = False,
    detector: DetectorOption = None,
    subjects: SubjectsOption = None,
    fast: FastOption = False,
    exact: ExactOption = False,
    threads: ThreadsOption = None,
) -> None:
    """Measure tracking on labelled clips: IDF1, HOTA, MOTA and id switches, and joint accuracy through time."""
    import json
    from dataclasses import asdict

    import numpy as np

    from smsnet.estimator import PoseEstimator
    from smsnet.evaluation.tracks import read_mot, require_scorer, score_tracks, write_mot
    from smsnet.evaluation.tracks_joints import percent_correct, read_joint_track
    from smsnet.evaluation.tracks_running import find_labelled_clips
    from smsnet.formats.claims import claim

    sequences, joint_clips = find_labelled_clips(data)
    if (predictions or results) and not sequences:
        raise InputError(f"{data}: --predictions and --results are for MOT sequences, and there is no gt.txt.")
    if predictions and (results or (len(sequences) > 1 and not predictions.is_dir())):
        raise InputError("--predictions takes no --results, and for several sequences it is a folder of SEQUENCE.txt.")
    if sequences:
        require_scorer()
    truths = {each.name: read_mot(each.labels, truth=True) for each in sequences}
    names, errors = [f"{name}.txt" for name in truths], []
    if predictions:
        found = [read_mot(predictions / name if predictions.is_dir() else predictions) for name in names]
    else:
        labelled = [(each, read_joint_track(each.labels)) for each in joint_clips]
        with ExitStack() as stack:
            held = stack.enter_context(claim(results, names, "eval tracks")) if results else None
            estimator = PoseEstimator(model, threads, detector=detector, subjects=subjects, fast=fast, exact=exact)
            bar = stack.enter_context(progress_bar())
            found = [each.boxes(estimator, truths[each.name]) for each in bar.track(sequences, description="Sequences")]
            if held:
                for draft, rows in zip(held.drafts, found, strict=True):
                    write_mot(draft, rows)
                say(f"Wrote {', '.join(map(str, held.publish()))}")
            errors = [each.joint_errors(estimator, truth) for each, truth in bar.track(labelled, description="Clips")]

    scores = (
        score_tracks({name: (truths[name], rows) for name, rows in zip(truths, found, strict=True)}) if found else {}
    )
    figures: dict[str, Any] = {"format_version": 1, "sequences": {name: asdict(each) for name, each in scores.items()}}
    if errors:
        tracked, alone = map(percent_correct, np.hstack(errors))
        figures["joints"] = {"clips": len(errors), "tracked": tracked, "frame_by_frame": alone}
    if as_json:
        print(json.dumps(figures))
        return
    if scores:
        width = max(map(len, scores))
        print(f"{'Sequence':{width}}   IDF1   HOTA   MOTA  Id switches")
        for name, each in scores.items():
            print(f"{name:{width}} {each.idf1:6.1f} {each.hota:6.1f} {each.mota:6.1f} {each.id_switches:12}")
    if errors:
        print(f"Limb joints within a tenth of the person's size, in {len(errors)} clips:")
        print(f"{tracked:.1f}% tracked, {alone:.1f}% frame by frame")
