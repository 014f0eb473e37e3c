import json

import pytest
from PIL import Image

import smsnet

QUICKLY = ("--seconds", "0")


def test_json_has_every_size_and_the_detector_on_each_core_count(run_smsnet):
    result = run_smsnet("bench", "--json", *QUICKLY)
    assert result.returncode == 0
    timings = json.loads(result.stdout)["timings"]
    times = {(row["model"], row["job"], row["threads"]): row["milliseconds"] for row in timings}
    jobs = [(size, job) for size in ("tiny", "small", "large", "huge") for job in ("1 person", "5 people", "20 people")]
    jobs.append(("detector", "640x480 picture"))
    assert set(times) == {(*job, threads) for job in jobs for threads in (1, smsnet.PoseEstimator().threads)}
    assert 0 < times["tiny", "1 person", 1] < times["large", "20 people", 1]


def test_a_photo_adds_a_line_to_the_table(run_smsnet, astronaut, tmp_path):
    Image.fromarray(astronaut).save(tmp_path / "astronaut.jpg")
    result = run_smsnet("bench", "astronaut.jpg", "--model", "tiny", *QUICKLY)
    assert result.returncode == 0
    assert "whole photo" in result.stdout
    assert "1 core" in result.stdout
    assert "large" not in result.stdout


@pytest.mark.parametrize("arguments", [["missing.jpg"], ["--model", "enormous"]])
def test_a_bad_argument_is_named(run_smsnet, arguments):
    result = run_smsnet("bench", *arguments)
    assert result.returncode == 1
    assert arguments[-1] in result.stderr
    assert result.stdout == ""
