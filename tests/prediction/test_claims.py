"""The policy on what may be written and replaced."""

import errno
import os
import shutil
import signal
import time

import pytest

from smsnet.core.errors import InputError
from smsnet.core.interrupts import stop_requests, stopping_gently, uninterrupted
from smsnet.core.threads import map_in_order
from smsnet.formats import drafts
from smsnet.formats.claims import WriteError, claim, claim_free, replacing
from smsnet.formats.ledger import DRAFT_MARK, LEDGER_NAME, Ledger


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(drafts, "_LOCK_PATIENCE", 0.02)


def names_in(folder):
    return [path.name for path in folder.iterdir()]


def write(path, text, owner="test", **options):
    with replacing(path, owner, **options) as draft:
        draft.write_text(text)


def write_frames(folder, text, owner="clip.mp4"):
    with claim_free(folder, ["clip"], ["_frames"], owner) as held:
        held.drafts[0].mkdir()
        (held.drafts[0] / f"{text}.json").write_text(text)
        return held.publish()[0]


def test_a_result_is_replaced_also_in_a_copy_of_its_folder(tmp_path):
    write(tmp_path / "a/r.txt", "old")
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copy)
    write(tmp_path / "b/r.txt", "new")
    assert (tmp_path / "b/r.txt").read_text() == "new"
    assert sorted(names_in(tmp_path / "b")) == [LEDGER_NAME, "r.txt"]


@pytest.mark.parametrize("case", ["unknown", "edited", "other owner", "link", "ledger deleted"])
def test_anything_else_is_refused_before_the_work(tmp_path, case):
    path = tmp_path / "r.txt"
    if case == "unknown":
        path.write_text("own")
    elif case == "link":
        (tmp_path / "own").write_text("own")
        path.symlink_to("own")
    else:
        write(path, "old" if case == "edited" else "own", "other" if case == "other owner" else "test")
    if case == "edited":
        before = path.stat()
        path.write_text("own")
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    if case == "ledger deleted":
        write(path, "own")
        (tmp_path / LEDGER_NAME).unlink()
    with pytest.raises(InputError, match="may hold your work"):
        claim(tmp_path, ["r.txt"], "test")
    assert path.read_text() == "own"
    assert not list(tmp_path.glob("*.partial"))


def test_a_file_that_proves_itself_is_replaced(tmp_path):
    (tmp_path / "r.txt").write_text("signed")
    write(tmp_path / "r.txt", "new", ours=lambda path: path.read_text() == "signed")
    assert (tmp_path / "r.txt").read_text() == "new"


def test_an_edit_during_the_work_is_kept(tmp_path):
    write(tmp_path / "r.txt", "old")
    with claim(tmp_path, ["r.txt"], "test") as held:
        held.drafts[0].write_text("new")
        held.paths[0].write_text("own")
        with pytest.raises(InputError):
            held.publish()
    assert (tmp_path / "r.txt").read_text() == "own"


def test_a_full_disk_is_named_and_leaves_the_old_result(tmp_path):
    write(tmp_path / "r.txt", "old")
    with pytest.raises(WriteError, match="disk is full"), replacing(tmp_path / "r.txt", "test"):
        raise OSError(errno.ENOSPC, "No space")
    assert (tmp_path / "r.txt").read_text() == "old"


def test_a_folder_is_replaced_whole_unless_anything_in_it_is_the_users(tmp_path):
    write_frames(tmp_path, "1")
    folder = write_frames(tmp_path, "2")
    assert (folder.name, names_in(folder)) == ("clip_frames", ["2.json"])
    shutil.copy(folder / "2.json", folder / "7.json")
    assert write_frames(tmp_path, "3").name == "clip-2_frames"
    assert sorted(names_in(folder)) == ["2.json", "7.json"]
    assert write_frames(tmp_path, "4", "elsewhere/clip.mp4").name == "clip-3_frames"


def test_nested_names_and_publishing_twice(tmp_path):
    with claim(tmp_path, ["a", "b/c"], "test") as held:
        for text in "12":
            held.drafts[1].write_text(text)
            assert held.publish() == [tmp_path / "b/c"]
    assert (tmp_path / "b/c").read_text() == "2"


def test_a_second_run_is_refused_and_another_source_steps_aside(tmp_path):
    with claim_free(tmp_path, ["a"], [".txt"], "a.mp4"):
        with pytest.raises(InputError, match="still going"):
            claim_free(tmp_path, ["a"], [".txt"], "a.mp4")
        with claim_free(tmp_path, ["a"], [".txt"], "a.mov") as other:
            assert other.stem == "a-2"


def test_a_draft_is_found_again_by_its_own_job_unless_it_was_edited(tmp_path):
    def run(job):
        with claim_free(tmp_path, ["a"], [".txt"], "a.mp4", job=job, resumable=True) as held:
            assert held.drafts[0].exists() == held.resumed
            held.drafts[0].write_text("half")
        return held

    assert [run(job).resumed for job in "112"] == [False, True, False]
    assert Ledger(tmp_path).wrote("a.partial")
    (tmp_path / "a.partial/a.txt").write_text("mine")
    assert run("2").stem == "a-2"
    assert (tmp_path / "a.partial/a.txt").read_text() == "mine"


@pytest.mark.parametrize("edited", [False, True])
def test_a_draft_that_a_kill_left_is_the_users_if_they_change_it_later(tmp_path, monkeypatch, edited):
    monkeypatch.setattr(drafts, "_PULSE", 0.01)
    with claim_free(tmp_path / "running", ["a"], [".txt"], "a.mp4", job="1", resumable=True) as held:
        os.utime(mark := held.draft_folder / DRAFT_MARK, (0, 0))  # It began long ago.
        held.drafts[0].write_text("half")
        while not mark.stat().st_mtime:
            time.sleep(0.01)
        shutil.copytree(tmp_path / "running", tmp_path / "killed")
    if edited:
        os.utime(tmp_path / "killed/a.partial/a.txt", (time.time() + 60,) * 2)
    with claim_free(tmp_path / "killed", ["a"], [".txt"], "a.mp4", job="1", resumable=True) as held:
        assert (held.stem, held.resumed) == (("a-2", False) if edited else ("a", True))


def test_done_needs_the_same_job_and_every_file(tmp_path):
    def run(job):
        with claim(tmp_path, ["a", "b"], "test", job=job) as held:
            for draft in held.drafts:
                draft.write_text(job)
            held.publish()
        return held.done

    assert [run(job) for job in "1121"] == [False, True, False, False]
    (tmp_path / "b").unlink()
    assert not run("1")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_wait_for_the_outermost_block(number):
    steps = []
    with pytest.raises(KeyboardInterrupt), stopping_gently(), uninterrupted():
        with uninterrupted():
            signal.raise_signal(number)
        steps.append("saved")
    assert steps == ["saved"]
    with stop_requests() as stop, uninterrupted():
        signal.raise_signal(number)
    assert stop.is_set()


def test_a_signal_that_a_library_swallows_or_wraps_still_stops(capfd):
    class Finalised:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), stopping_gently():
        Finalised()
        for _ in range(500):
            time.sleep(0.01)
    with pytest.raises(KeyboardInterrupt), stopping_gently():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt as error:
            raise RuntimeError("Failed in nopython mode") from error
    assert not capfd.readouterr().err


@pytest.mark.parametrize("workers", [1, 3])
def test_the_thread_map_keeps_order_and_stays_near_its_reader(workers):
    begun = []
    outcomes = map_in_order(lambda item: begun.append(item) or -item, range(1000), workers)
    assert [next(outcomes) for _ in range(5)] == [0, -1, -2, -3, -4]
    outcomes.close()
    assert len(begun) < 20
