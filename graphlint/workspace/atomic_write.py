"""Replacing a file's content without exposing a partial write."""

import os
import shutil
from pathlib import Path

from graphlint.config.errors import UsageError


def write_atomically(path: Path, content: bytes) -> None:
    """Write `content` to `path`, or to its target if it is a symbolic link.

    The owner, mode and hard links are preserved. Where a rename would lose one of them, the file is overwritten
    in place, after the temporary copy has shown that there is space for `content`.
    """
    target = Path(os.path.realpath(path))
    temporary_path = target.with_name(f".graphlint.{os.getpid()}.tmp")
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # a device or a pipe, such as /dev/stdout, cannot be replaced
            return
        with open(temporary_path, "xb") as stream:
            can_rename = not target.exists() or _copy_metadata(target, temporary_path)
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if can_rename:
            os.replace(temporary_path, target)
        else:
            _overwrite_file(target, content)
    except OSError as error:
        raise UsageError(f"{os.path.relpath(path)}: cannot write file: {error.strerror}") from None
    finally:
        if os.path.lexists(temporary_path):
            temporary_path.unlink()


def _copy_metadata(source: Path, destination: Path) -> bool:
    """Return whether `destination` can now replace `source` with no loss of metadata or hard links."""
    expected, actual = source.stat(), destination.stat()
    shutil.copystat(source, destination)
    if (expected.st_uid, expected.st_gid) != (actual.st_uid, actual.st_gid):
        try:
            os.chown(destination, expected.st_uid, expected.st_gid)
        except OSError:
            return False
    return expected.st_nlink == 1


def _overwrite_file(path: Path, content: bytes) -> None:
    # Truncating last means that an interruption never leaves the file empty.
    with open(path, "r+b") as stream:
        stream.write(content)
        stream.truncate()
        os.fsync(stream.fileno())
