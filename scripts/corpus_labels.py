"""Write the training corpus's joints as COCO files for `smsnet train`.

    python scripts/corpus_labels.py CORPUS PHOTOS

CORPUS holds photos.tsv.gz and the .npz labels, and PHOTOS whichever of its photos were restored. PHOTOS gains
coco.json, with COCO's own labels; lsp-mpii.json, with those sets'; and model-labelled.json, with the teacher's for
every photo that is not COCO's. All name the full skeleton. The first two have its model-labelled feet, and the second
its head top and neck; a joint that nobody tried to label has a weight of 0.
Photos that are stored squashed, or far larger than they were labelled, get a copy in PHOTOS/resized.
"""

import argparse
import csv
import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from smsnet.core.geometry import HALF_PIXEL
from smsnet.core.skeleton import COCO, FULL
from smsnet.datasets.coco import LABELS_VERSION
from smsnet.datasets.records import VISIBLE

Record = dict[str, Any]


def restored_photos(corpus: Path, photos: Path) -> Iterator[Record]:
    with gzip.open(corpus / "photos.tsv.gz", "rt") as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    for number, row in enumerate(rows):
        name, wanted = row["file_name"], (int(row["width"]), int(row["height"]))
        if not (photos / name).exists():
            continue
        with Image.open(photos / name) as image:
            if image.getexif().get(ExifTags.Base.Orientation, 1) != 1:
                continue  # Which way up it was labelled is not recorded.
            width, height = image.size
            if abs(width / height * wanted[1] / wanted[0] - 1) > 0.03 or width > 1.6 * wanted[0]:
                name, (width, height) = f"resized/{number}.jpg", wanted
                (photos / "resized").mkdir(exist_ok=True)
                image.convert("RGB").resize(wanted).save(photos / name, quality=94)
        is_coco = row["file_name"].startswith("coco")
        yield {"id": number, "file_name": name, "width": width, "height": height, "is_coco": is_coco}


def people(corpus: Path, images: dict[int, Record], model_labelled: bool, on_coco: bool) -> Iterator[Record]:
    columns = np.load(corpus / ("model-labelled-joints.npz" if model_labelled else "data-set-joints.npz"))
    if model_labelled:
        everyone = np.pad(columns["joints"], ((0, 0), (0, len(FULL) - len(COCO)), (0, 0)))
    else:
        everyone = np.hstack([columns["joints"], np.load(corpus / "more-joints.npz")["joints"]])
    for photo, box, joints in zip(columns["photo"].tolist(), columns["box"], everyone.astype(float), strict=True):
        if photo not in images or images[photo]["is_coco"] != on_coco:
            continue
        weights = (
            np.arange(len(FULL)) < len(COCO) if model_labelled else np.where(joints[:, 2], joints[:, 2], joints[:, 4])
        )
        size = np.array([images[photo]["width"], images[photo]["height"]])
        corner, far_corner = box[:4].astype(float).clip(0, 1).reshape(2, 2) * size
        points = joints[:, :2] * size - HALF_PIXEL
        is_labelled = joints[:, 3] > 0.5 if model_labelled else joints[:, 2] > 0
        is_labelled &= ((points >= 0) & (points <= size - 1)).all(1)
        if is_labelled.sum() >= (3 if model_labelled else 1) and (far_corner - corner).min() > 2:
            keypoints = np.column_stack([points.round(1), np.full(len(points), VISIBLE)]) * is_labelled[:, None]
            yield {
                "image_id": photo,
                "bbox": np.round([*corner, *(far_corner - corner)], 1).tolist(),
                "keypoints": keypoints.ravel().tolist(),
                "keypoint_weights": weights.astype(float).round(2).tolist(),
            } | ({"keypoint_scores": joints[:, 2].clip(0, 1).round(3).tolist()} if model_labelled else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("photos", type=Path)
    arguments = parser.parse_args()
    images = {image["id"]: image for image in restored_photos(arguments.corpus, arguments.photos)}
    for name in ("coco", "lsp-mpii", "model-labelled"):
        model_labelled = name == "model-labelled"
        found = list(people(arguments.corpus, images, model_labelled, on_coco=name == "coco"))
        document = {
            "info": {"smsnet": {"format_version": LABELS_VERSION, "model_labelled": model_labelled}},
            "categories": [{"id": 1, "name": "person", "keypoints": FULL.names}],
            "images": [images[photo] for photo in sorted({person["image_id"] for person in found})],
            "annotations": [person | {"id": number, "category_id": 1} for number, person in enumerate(found, 1)],
        }
        (arguments.photos / f"{name}.json").write_text(json.dumps(document))
        print(f"{name}.json: {len(found):,} people on {len(document['images']):,} photos")


if __name__ == "__main__":
    main()
