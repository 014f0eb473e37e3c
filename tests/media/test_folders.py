from smsnet.media.folders import files_under


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def test_files_come_in_natural_order_without_hidden_ones(tmp_path):
    make(tmp_path, "f10.jpg", "F2.jpg", ".f1.jpg", "__MACOSX/f.jpg", "a/b/c.txt", "a/d.txt")
    assert list(files_under(tmp_path)) == ["a/b/c.txt", "a/d.txt", "F2.jpg", "f10.jpg"]
    assert list(files_under(tmp_path, 1)) == ["a/d.txt", "F2.jpg", "f10.jpg"]
    assert list(files_under(tmp_path, 0)) == ["F2.jpg", "f10.jpg"]
    assert list(files_under(tmp_path, skip=lambda folder, name: name in ("b", "F2.jpg"))) == ["a/d.txt", "f10.jpg"]


def test_links_are_followed_but_never_in_a_circle(tmp_path):
    make(tmp_path, "set/a.jpg", "elsewhere/b.jpg")
    (tmp_path / "set/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "set/up").symlink_to(tmp_path)
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "set")
    assert list(files_under(tmp_path / "set")) == ["a.jpg", "more/b.jpg"]


def test_a_folder_that_cannot_be_listed_is_told_of(tmp_path):
    failed = []
    assert list(files_under(tmp_path / "absent", on_error=lambda folder, error: failed.append(folder.name))) == []
    assert failed == ["absent"]
