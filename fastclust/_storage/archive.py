"""Named arrays in an uncompressed .npz archive."""

from __future__ import annotations

import errno
import io
import os
from contextlib import suppress
from typing import IO, Any

import numpy as np

File = str | bytes | os.PathLike | IO[bytes]


def write_archive(file: File, arrays: dict[str, Any]) -> None:
    """Readers of a path see the old file or the whole new one, whatever happens meanwhile."""
    if hasattr(file, "write"):
        content = io.BytesIO()  # a zip is written with seeks, which pipes and compressors cannot follow
        np.savez(content, **arrays)
        as_binary(file).write(content.getvalue())
        return
    path = os.fsdecode(file)
    _refuse_unless_replaceable(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fastclust-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as stream:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode)
            np.savez(stream, **arrays)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename != draft:
            raise
        raise OSError(error.errno, error.strerror, path) from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _refuse_unless_replaceable(path: str) -> None:
    """A rename would replace anything, even what `open` refuses to write to."""
    if os.path.basename(path) in ("", ".", "..") or os.path.isdir(path):
        raise IsADirectoryError(errno.EISDIR, "The path must name a file, not a folder", path)
    if os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path!r} is not a regular file; to write to a pipe or device, pass it opened")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), path)


def as_binary(file: Any) -> IO[bytes]:
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file must be opened in binary mode")
    return file


class Archive:
    """Reads an array only when asked, and takes no more memory for it than it has bytes in the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        import zipfile  # slow to import, and most programs load nothing

        if not stream.seekable():
            stream = io.BytesIO(stream.read())
        start = stream.tell()
        stream.seek(0, os.SEEK_END)
        self._bytes = stream.tell()
        if not self._bytes:
            raise ValueError("it is empty")
        self._zip = zipfile.ZipFile(stream)
        # A zip is read from its end, so of two in one stream the first would be passed over.
        if start < min((member.header_offset for member in self._zip.filelist), default=0):
            raise ValueError("other data comes before its archive")

    def read(self, name: str) -> np.ndarray:
        if f"{name}.npy" not in self._zip.namelist():
            raise ValueError(f"it has no {name!r}")
        member = self._zip.getinfo(f"{name}.npy")
        if member.compress_type or member.compress_size > self._bytes:
            raise ValueError(f"its {name!r} is compressed, or longer than the file")
        content = self._zip.read(member)  # whole, so that its checksum is tested
        header = io.BytesIO(content)
        np.lib.format.read_magic(header)
        shape, fortran, dtype = np.lib.format.read_array_header_1_0(header)
        values = np.frombuffer(content, dtype, offset=header.tell())
        return values.reshape(shape, order="F" if fortran else "C")
