"""The page's arithmetic against Python's, on the same inputs and with made-up networks."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from smsnet.core.box_maps import CELL
from smsnet.core.geometry import crop_transforms, warp
from smsnet.core.poses import Poses
from smsnet.core.skeleton import COCO
from smsnet.demo.site import PAGE, page_rules
from smsnet.nn.decoding import decode_boxes
from smsnet.pipeline.detection import detect_people
from smsnet.pipeline.nms import oks_nms

VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_bytes())
RULES = page_rules()


def vectors(kind):
    return pytest.mark.parametrize("vector", VECTORS[kind], ids=lambda vector: vector["case"])


@pytest.fixture(scope="module")
def javascript(chromium):
    """Runs a function's body with a module's exports and the given values in scope."""
    page = chromium.new_page()
    page.route("http://localhost/*.js", lambda route: route.fulfill(path=PAGE / route.request.url.split("/")[-1]))
    page.route("http://localhost/", lambda route: route.fulfill(content_type="text/html", body=""))
    page.goto("http://localhost/")

    def run(module, body, **values):
        scope = f"{{...await import('/{module}.js'), ...JSON.parse(values)}}"
        program = f"async (values) => {{ with ({scope}) return JSON.stringify(await (async () => {{ {body} }})()) }}"
        return json.loads(page.evaluate(program, json.dumps(values | {"rules": RULES})))

    yield run
    page.context.close()


def noise(height, width):
    """A picture on which the least shift shows, for Python and for the page."""
    rgba = np.random.default_rng(0).integers(0, 256, (height, width, 4), np.uint8)
    return rgba[..., :3].copy(), {"data": rgba.ravel().tolist(), "height": height, "width": width}


@vectors("crops")
def test_crops_are_pythons(javascript, vector):
    (rgb, picture), size = noise(*vector["picture"]), tuple(vector["size"])
    (transform,) = crop_transforms(np.array([vector["box"]], float), size)
    body = "const crop = cropWindow(box, size, rules.boxMargin); return [crop, [...warp(picture, crop, size)]]"
    crop, pixels = javascript("geometry", body, picture=picture, box=vector["box"], size=size)
    np.testing.assert_allclose([[crop["step"], 0, crop["left"]], [0, crop["step"], crop["top"]]], transform, atol=1e-9)
    difference = np.abs(np.reshape(pixels, (*size, 3)) - warp(rgb, transform, size))
    assert difference.max() <= 8 and difference.mean() < 1.5  # OpenCV 4 samples at steps of 1/32 pixel.


@vectors("detections")
def test_the_detector_sees_and_finds_what_pythons_does(javascript, vector):
    rgb, picture = noise(*vector["picture"])
    inputs, cells = [], []

    def maps(images):
        shape = (1, 5, images.shape[1] // CELL, images.shape[2] // CELL)
        made_up = np.random.default_rng(1).normal(0.5, 0.6, shape).astype(np.float32)
        made_up[:, 0] -= 1
        inputs.append(images[0])
        cells.append(decode_boxes(torch.from_numpy(made_up)).ravel().tolist())
        return made_up

    detector = SimpleNamespace(spec=SimpleNamespace(input_size=vector["size"]), maps=maps)
    expected = detect_people(detector, rgb, RULES["boxThreshold"], RULES["maxPeople"], exact=True)
    body = """const looks = [];
        const run = (rgb, size) => cells[looks.push([[...rgb], size]) - 1];
        return [await detectPeople({inputSize, run}, picture, rules), looks]"""
    found, looks = javascript("detection", body, picture=picture, inputSize=vector["size"], cells=cells)
    assert len(looks) == vector.get("looks", 1)
    for (pixels, size), seen in zip(looks, inputs, strict=True):
        difference = np.abs(np.reshape(pixels, (*size, 3)) - seen)
        assert difference.max() <= 1 and difference.mean() < 0.25
    assert len(expected) > 1
    np.testing.assert_allclose([[*row["box"], row["boxScore"]] for row in found], expected, atol=1e-3)


def test_the_same_duplicates_are_dropped(javascript):
    random, count = np.random.default_rng(2), 60
    keypoints = random.uniform(0, 100, (17, 2)) + random.normal(0, 1, (count, 17, 2)) * random.uniform(
        0, 5, (count, 1, 1)
    )
    boxes = np.hstack([np.zeros((count, 2)), random.uniform(60, 140, (count, 2))])
    poses = Poses(keypoints, random.random((count, 17)), boxes, random.random(count), COCO)
    columns = {"id": poses.ids - 1, "box": boxes} | {
        key: getattr(poses, key) for key in ("keypoints", "scores", "confidence")
    }
    people = [{key: column[row].tolist() for key, column in columns.items()} for row in range(count)]
    body = "return oksNms(people, sigmas, rules).map(({id}) => id)"
    expected = oks_nms(poses, RULES["poseNmsOks"])
    assert 1 < len(expected) < count
    assert javascript("estimator", body, people=people, sigmas=COCO.sigmas) == expected


FOLLOW = """let [following, lastId] = [undefined, 0];
    const frames = [];
    for (const [time, places] of scene) {
        let detected = false;
        const detect = () => ((detected = true), places.map((x) => ({box: [x - 30, 90, x + 30, 210], boxScore: 0.9})));
        const confirm = (candidates) => candidates.map((candidate) => {
            const x = places.find((x) => x > candidate.box[0] && x < candidate.box[2]);
            const score = x ? 0.9 : 0.1;
            return {...candidate, keypoints: [[x - 20, 100], [x + 20, 200]], scores: [score, score], poseScore: score};
        });
        const request = {picture: {width: 900, height: 300}, time, live: true, following, lastId};
        const {people, following: next} = await follow(request, rules, detect, confirm);
        [following, lastId] = [next, Math.max(lastId, ...people.map(({id}) => id))];
        frames.push([detected, people.map(({id, box}) => [id, box[0] + 30])]);
    }
    return frames"""


def test_crops_follow_people_between_detections(javascript):
    story = [
        # time, where people are; whether the detector ran, each id and the centre of its crop
        (0.0, [], True, []),
        (0.1, [100], True, [[1, 100]]),
        (0.2, [120], False, [[1, 100]]),
        (0.3, [140, 500], False, [[1, 120]]),
        (1.2, [500, 150], True, [[2, 500], [1, 150]]),
        (1.3, [500], False, [[2, 500]]),
        (1.4, [500, 800], True, [[2, 500], [3, 800]]),
    ]
    assert javascript("following", FOLLOW, scene=[row[:2] for row in story]) == [list(row[2:]) for row in story]
