"""Replacing a file's content so that it is, at every moment, wholly old or wholly new."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from flake8_jax.source.encoding import UnwritableError


def replace_content(path: str, old: bytes, new: bytes) -> None:
    """Write `new`, provided that the file still holds `old`."""
    try:
        # Through any symlink, which a rename would otherwise replace.
        _replace(Path(os.path.realpath(path)), old, new)
    except OSError as error:
        raise UnwritableError(error.strerror or str(error)) from None


def _replace(target: Path, old: bytes, new: bytes) -> None:
    status = target.stat()
    if not target.is_file():
        raise UnwritableError("it is not a regular file")
    # A rename needs no permission on the file itself, and root is never refused.
    if not status.st_mode & 0o222 or not os.access(target, os.W_OK):
        raise UnwritableError("it is read-only")
    descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".flake8-jax-", suffix=".tmp")
    try:
        with open(descriptor, "wb") as file:
            file.write(new)
            file.flush()
            os.fsync(descriptor)
        _copy_ownership(status, draft)
        shutil.copystat(target, draft)
        os.utime(draft)
        # `new` is there already if the file was reached under two names.
        if target.read_bytes() not in (old, new):
            raise UnwritableError("it changed while it was being checked")
        os.replace(draft, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)


def _copy_ownership(status: os.stat_result, path: str) -> None:
    if hasattr(os, "chown"):
        # One at a time: anyone may set a group of theirs, but only root may set the owner.
        for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
            with suppress(OSError):
                os.chown(path, owner, group)
