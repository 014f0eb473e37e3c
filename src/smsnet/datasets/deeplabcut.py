"""DeepLabCut projects: config.yaml, and for each video a folder of frames with a CollectedData_SCORER.csv."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from smsnet.core.errors import InputError
from smsnet.datasets.assembly import PhotoEntry
from smsnet.datasets.photo_files import PhotoSearch, child, plain
from smsnet.datasets.reading import counted, listed, read_yaml, table_numbers, table_rows
from smsnet.datasets.records import Dataset
from smsnet.datasets.skeletons import animal_skeleton
from smsnet.datasets.unboxed import assemble_unboxed
from smsnet.media.folders import files_under

FRAMES_FOLDER = "labeled-data"
_SCENERY = "single"
"""The individual under which a project of several animals keeps its uniquebodyparts, such as an arena's corners."""
_HEADER = ("bodyparts", "scorer", "individuals", "coords")


@dataclass
class _Frame:
    """A row of a table. `animals` has each individual's joints by name."""

    table: Path
    line: int
    name: str
    animals: dict[str, dict[str, tuple[float, float]]]


def is_config(settings: dict[str, Any]) -> bool:
    return "scorer" in settings and ("bodyparts" in settings or "multianimalbodyparts" in settings)


def is_table(name: str) -> bool:
    return name.rpartition("/")[2].lower().startswith("collecteddata") and name.lower().endswith((".csv", ".h5"))


def read_deeplabcut(path: Path, images: Path | None, need_photos: bool) -> Dataset:
    """`path` is a project's yaml, one table, or a folder with tables in it."""
    is_yaml = path.suffix.lower() in (".yaml", ".yml") and path.is_file()
    root = path.parent if is_yaml else _project_of(path)
    config = path if is_yaml else child(root, "config.yaml")
    # As text, since a joint may be called "no" or "01".
    settings = read_yaml(config, as_text=True) if config.is_file() else {}
    notes: list[str] = []
    if path.is_dir() or is_yaml:
        whole = is_yaml or child(path, FRAMES_FOLDER).is_dir()
        tables = _tables(child(root, FRAMES_FOLDER) if whole else path, str(settings.get("scorer")), notes)
    else:
        tables = [_as_csv(path)]
    listing = [frame for table in tables for frame in _read_table(table)]
    names = _joint_names(path, settings, listing, notes)
    found = _photos(path, root, listing, images, need_photos)
    frames = {photo or plain(frame.name): (frame, photo) for frame, photo in zip(listing, found, strict=True)}
    if repeats := len(listing) - len(frames):
        notes.append(f"{path}: {counted(repeats, 'frame')} listed again; the last labels are used.")

    entries = [PhotoEntry(frame.name, id_, photo) for id_, (frame, photo) in enumerate(frames.values(), 1)]
    animals = [(row, frame, own) for row, (frame, _) in enumerate(frames.values()) for own in frame.animals.values()]
    points = [[own.get(name, (np.nan, np.nan)) for name in names] for *_, own in animals]
    bones = settings.get("skeleton")
    bones = [b for b in bones if isinstance(b, list) and len(b) == 2] if isinstance(bones, list) else []
    return assemble_unboxed(
        path,
        "deeplabcut",
        animal_skeleton(path, names, bones),
        entries,
        np.array([row for row, *_ in animals], int),
        np.reshape(points, (len(animals), len(names), 2)),
        lambda row: f"{animals[row][1].table}, line {animals[row][1].line}",
        notes,
        need_photos,
    )


def _project_of(path: Path) -> Path:
    """The nearest folder that has labeled-data in it. Merged tables lie three levels down, in training-datasets."""
    here = path if path.is_dir() else path.parent
    above = [here, *here.resolve().parents][:4]
    return next((folder for folder in above if child(folder, FRAMES_FOLDER).is_dir()), here)


def _tables(folder: Path, scorer: str, notes: list[str]) -> list[Path]:
    """One table for each video: the project's scorer's, where there are several."""
    by_video = defaultdict(set)
    for name in filter(is_table, files_under(folder, depth=2)):
        by_video[(folder / name).parent].add((folder / name).stem)
    tables = []
    for video, stems in by_video.items():
        own = [stem for stem in stems if plain(stem) == plain(f"CollectedData_{scorer}")] or sorted(stems)
        if len(own) > 1:
            raise InputError(f"{video} has several tables of labels: {listed(own)}. Name one, or the config.yaml.")
        if others := sorted(stems - {own[0]}):
            notes.append(f"{video}: {own[0]} is read, and not {listed(others)}.")
        tables.append(_as_csv(video / f"{own[0]}.h5"))
    if not tables:
        raise InputError(f"{folder}: no CollectedData_*.csv found. Label some frames in DeepLabCut, and save them.")
    return tables


def _as_csv(table: Path) -> Path:
    """DeepLabCut saves each table twice. Its .h5 keeps the joints' names as pickles, which are never opened here."""
    twin = child(table.parent, f"{table.stem}.csv") if table.suffix.lower() == ".h5" else table
    if not twin.is_file():
        raise InputError(
            f"{table} has no .csv beside it. Save the labels again in DeepLabCut, or run there: "
            f"pandas.read_hdf({table.name!r}).to_csv({twin.name!r})"
        )
    return twin


def _read_table(path: Path) -> list[_Frame]:
    rows = table_rows(path, _HEADER)
    header = {cells[0].lower(): cells for _, cells in rows[:4] if cells[0].lower() in _HEADER}
    coords = [cell.lower() for cell in header.get("coords", [])]
    if "bodyparts" not in header or "x" not in coords:
        raise InputError(f"{path}: not a table of DeepLabCut's, whose first rows are scorer, bodyparts and coords.")
    columns: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
    for column, axis in enumerate(coords):
        if axis in ("x", "y"):
            animal, joint = ("".join(header.get(key, [])[column : column + 1]) for key in ("individuals", "bodyparts"))
            if not joint or columns[animal, joint].setdefault(axis, column) != column:
                raise InputError(f"{path}: column {column + 1} must have a body part's name, and not repeat another.")
    if halves := [joint for (_, joint), axes in columns.items() if len(axes) < 2]:
        raise InputError(f"{path}: {listed(halves)} must have a column for x and one for y.")
    wanted = [axes[axis] for axes in columns.values() for axis in "xy"]
    frames = []
    for line, cells in rows[len(header) :]:
        # A frame's path is one cell, or since DeepLabCut 2.2.1 three.
        name = "/".join(filter(None, cells[: coords.index("x")])).replace("\\", "/")
        if name.isdecimal() or ("likelihood" in coords and not is_table(path.name)):
            raise InputError(
                f"{path}: it holds a model's results and not labels. "
                "Give the project's config.yaml, or a CollectedData_*.csv."
            )
        values = table_numbers(path, (line, cells), wanted)
        frames.append(_Frame(path, line, name, defaultdict(dict)))
        for (animal, joint), x, y in zip(columns, values[::2], values[1::2], strict=True):
            frames[-1].animals[animal][joint] = (x, y)
    return frames


def _joint_names(source: Path, settings: dict[str, Any], frames: list[_Frame], notes: list[str]) -> list[str]:
    """The animals' joints, in the config's order. The scenery is taken out of the frames."""
    scenery: dict[str, Any] = {}
    for frame in frames:
        if len(frame.animals) > 1:
            scenery |= frame.animals.pop(_SCENERY, {})
    if scenery:
        notes.append(f"{source}: {listed(list(scenery))} left out, since they belong to no animal.")
    present = list(dict.fromkeys(joint for frame in frames for own in frame.animals.values() for joint in own))
    if not present:
        raise InputError(f"{source}: no frame is listed. Label some frames in DeepLabCut, and save them.")
    stated = (settings.get(key) for key in ("bodyparts", "multianimalbodyparts"))
    lists = ([str(name).strip() for name in names] for names in stated if isinstance(names, list))
    names = next(filter(None, ([name for name in names if name in present] for names in lists)), present)
    if dropped := [name for name in present if name not in names]:
        notes.append(f"{source}: {listed(dropped)} left out, since config.yaml does not list them.")
    return names


def _photos(source: Path, root: Path, frames: list[_Frame], images: Path | None, required: bool) -> list[Path | None]:
    """Every video has an img0001.png, so a frame is only where its table says, or beside a table that was moved."""
    if images is not None:
        return PhotoSearch(source, (images,), True, required).find([frame.name for frame in frames])
    videos = defaultdict(set)
    for frame in frames:
        videos[frame.table].add(frame.name.rpartition("/")[0])

    def found(frame: _Frame) -> Path | None:
        parts = frame.name.split("/")
        beside = [(frame.table.parent, parts[-1])] if len(videos[frame.table]) == 1 else []
        places = [*beside, (root, "/".join([FRAMES_FOLDER, *parts[-2:]])), (frame.table.parent, frame.name)]
        return next(filter(Path.is_file, (child(*place) for place in places)), None)

    return list(map(found, frames))
