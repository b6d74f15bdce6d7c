"""A file is replaced whole or not at all."""

import os

import pytest

from dfdiscrim.atomic import write_atomically


def test_a_file_is_replaced_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    path.chmod(0o600)
    before = path.stat().st_mode
    write_atomically(path, b"new")
    assert path.read_bytes() == b"new"
    assert path.stat().st_mode == before


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "a"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError) as caught:
        write_atomically(path, b"new")
    assert caught.value.filename == str(path)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_write_protected_file_is_refused(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="write-protected") as caught:
        write_atomically(path, b"new")
    assert caught.value.filename == str(path)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not hasattr(os, "chown"), reason="needs POSIX groups")
def test_a_replaced_file_keeps_its_group(tmp_path):
    path = tmp_path / "a"
    path.write_bytes(b"old")
    usual = path.stat().st_gid
    others = {usual + 1} if os.geteuid() == 0 else set(os.getgroups()) - {usual}
    if not others:
        pytest.skip("needs a second group")
    group = others.pop()
    os.chown(path, -1, group)
    write_atomically(path, b"new")
    assert path.read_bytes() == b"new"
    assert path.stat().st_gid == group


@pytest.mark.parametrize("name", ["absent/a", "file/a", "folder"])
def test_an_error_names_only_the_callers_path(name, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "folder").mkdir()
    path = tmp_path / name
    kinds = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)
    with pytest.raises(kinds) as caught:
        write_atomically(path, b"new")
    assert str(caught.value).endswith(f"{caught.value.strerror}: {str(path)!r}")
