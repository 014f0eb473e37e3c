"""A clip on the page: every frame is done or said not to be, whatever the visitor does meanwhile."""

import av
import pytest

FRAMES = 12


@pytest.fixture(scope="module")
def clip(write_clip, walk):
    """At 50 frames a second, which is more than the networks do."""
    return write_clip("walk.mp4", (walk * 2)[:FRAMES], 50)[0]


def frames_in(records):
    return [record["frame"] for record in records]


def test_pause_seek_replay_and_progress(demo, clip):
    page = demo.page
    demo.play(clip, hold_at=3)
    page.get_by_role("button", name="Pause").click()
    demo.release()
    assert demo.summary() == "walk.mp4: only 3 of 12 frames done"
    assert (page.inner_text("#progress"), page.input_value("#seek")) == ("3 of 12 frames", "2")
    assert frames_in(demo.download()) == [0, 1, 2]
    assert demo.file_name == "walk.mp4.partial.json"
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.fill("#seek", "9")
    assert demo.summary() == "walk.mp4: only 4 of 12 frames done"
    assert page.inner_text("#clock") == "0:00.2 / 0:00.2"
    page.get_by_role("button", name="Play", exact=True).click()
    assert demo.summary() == "walk.mp4: only 6 of 12 frames done"
    assert frames_in(demo.download()) == [0, 1, 2, 9, 10, 11]

    page.get_by_role("button", name="Replay").click()
    assert demo.summary() == "walk.mp4: all 12 frames"
    mended = demo.download()
    assert demo.file_name == "walk.mp4.json"

    asked = page.evaluate("pictures.length")
    page.get_by_role("button", name="Replay").click()
    demo.summary()
    assert page.evaluate("pictures.length") == asked

    demo.play(clip, hold_at=1)
    demo.release()
    assert demo.summary() == "walk.mp4: all 12 frames"
    assert demo.download() == mended
    assert frames_in(mended) == list(range(FRAMES))


def test_a_wrong_file_leaves_the_clip_playing_and_another_model_runs_it_again(demo, clip):
    demo.play(clip, hold_at=2)
    demo.choose("notes.txt", b"not a picture")
    assert demo.error().startswith("notes.txt is not a photo or clip")
    demo.page.click("#error")
    demo.release()
    assert demo.summary() == "walk.mp4: all 12 frames"
    tiny, picture = demo.download(), demo.page.evaluate("view.toDataURL()")

    demo.page.get_by_label("small").check()
    assert demo.summary() == "walk.mp4: all 12 frames"
    small = demo.download()
    assert [record["model"] for record in tiny + small] == ["tiny"] * FRAMES + ["small"] * FRAMES
    assert small[-1]["people"] != tiny[-1]["people"]
    assert demo.page.evaluate("view.toDataURL()") != picture


def test_a_clip_that_is_cut_short_or_cannot_be_decoded_says_so(demo, write_clip, walk):
    for name, options in (("cut.mp4", {"movflags": "faststart"}), ("cut.mkv", {"cluster_time_limit": "1"})):
        content = write_clip(name, walk, 50, codec="libvpx-vp9", **options)[0].read_bytes()
        demo.choose(name, content[:-300])
        assert demo.error().startswith(f"{name} is cut short")
        assert 0 < len(demo.download()) < len(walk)
        assert demo.file_name == f"{name}.partial.json"
    path, _ = write_clip("spoilt.mp4", walk, 50, codec="libvpx-vp9")
    with av.open(str(path)) as clip:
        at = [packet.pos for packet in clip.demux()][5]
    content = path.read_bytes()
    demo.choose(path.name, content[:at] + bytes(8) + content[at + 8 :])
    assert demo.error().startswith("spoilt.mp4 is damaged")
    demo.play(write_clip("old.mov", walk, 50, codec="mpeg4")[0])
    assert demo.error().startswith("This browser cannot decode old.mov")
