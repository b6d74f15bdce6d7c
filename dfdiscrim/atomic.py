"""Writing a file so that a failure leaves the old one whole."""

import errno
import os
import shutil
import stat
import uuid
from contextlib import suppress
from pathlib import Path

from dfdiscrim.errors import DiscriminantError


def as_path(path: object) -> Path:
    """A caller's `path` argument, checked."""
    if not isinstance(path, str | os.PathLike):
        raise DiscriminantError(f"path must be a file name or a Path, not {type(path).__name__}.")
    return Path(path)


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write beside the target, then rename. An existing file keeps its permissions and group.

    A rename needs no right to the file that it replaces, so write protection is checked here.
    """
    target = as_path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        replaces = target.is_file()
        if replaces and _is_write_protected(target):
            raise PermissionError(errno.EACCES, "The file is write-protected")
        with scratch.open("xb") as file:
            if replaces:
                _copy_group_and_mode(target, scratch)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        # The caller knows nothing of the scratch file. OSError picks its subclass by the number.
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):  # it was renamed, or could not be made
            scratch.unlink()


def _is_write_protected(file: Path) -> bool:
    """The mode is read too, since `os.access` lets the superuser write to any file."""
    is_read_only = not file.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
    return is_read_only or not os.access(file, os.W_OK)


def _copy_group_and_mode(source: Path, destination: Path) -> None:
    group = source.stat().st_gid
    if destination.stat().st_gid != group:  # never on Windows, which has no chown
        with suppress(OSError):  # only a member of the group may give it a file
            os.chown(destination, -1, group)
    shutil.copymode(source, destination)
