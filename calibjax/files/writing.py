"""Writing a file whole or not at all."""

import os
import sys
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from calibjax.errors import MAX_FILE_BYTES, InputError
from calibjax.files import numbers
from calibjax.files.text import one_line


def require_writable(path: Path) -> None:
    """Refuse a path that plainly cannot be written, so that no long work is lost to it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise InputError(f"{path} cannot be written: its folder is missing or read-only. Choose another.")


def write_atomically(path: Path, content: bytes) -> None:
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        if not _write_unnamed(draft, content):
            with draft.open("xb") as file:
                _write_through(file, content)
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} cannot be written ({error.strerror}). Choose another place.") from None
    finally:
        draft.unlink(missing_ok=True)


def _write_unnamed(path: Path, content: bytes) -> bool:
    """On Linux a file can get its name once it is whole, so that not even a killed process leaves a part behind."""
    if sys.platform != "linux":
        return False
    try:
        descriptor = os.open(path.parent, os.O_TMPFILE | os.O_WRONLY, 0o666)
    except OSError:
        return False
    with open(descriptor, "wb") as file:
        _write_through(file, content)
        try:
            # Only with a folder's descriptor does Python follow the link, and for an absolute path any will do.
            os.link(f"/proc/self/fd/{descriptor}", path, src_dir_fd=descriptor)
        except OSError:
            return False
    return True


def _write_through(file: BinaryIO, content: bytes) -> None:
    file.write(content)
    file.flush()
    os.fsync(file.fileno())


def write_table(path: Path, rows: Sequence[str], columns: Sequence[str], cells: Sequence[Sequence[str]]) -> None:
    """CSV with names on top and at the side."""
    lines = [",".join(["", *quoted(columns)])]
    lines += [",".join([name, *row]) for name, row in zip(quoted(rows), cells, strict=True)]
    write_readably(path, "".join(line + "\n" for line in lines).encode())


def write_readably(path: Path, content: bytes) -> None:
    """Write a file that calibjax is to read back, which it could not do past the limit on size."""
    if len(content) > MAX_FILE_BYTES:
        raise InputError(
            f"{path} would have {len(content) // 10**6} MB, past the limit of {MAX_FILE_BYTES // 10**6} MB on a file "
            "that can be read back. Use numbers with fewer digits, or a smaller problem."
        )
    write_atomically(path, content)


def quoted(names: Sequence[str]) -> list[str]:
    """Names that a spreadsheet shows as text, and that stay distinct on one line each."""
    texts = [one_line(name).strip() for name in names]
    texts = ["'" * (text.startswith(tuple("=+-@")) and not numbers.is_numeric(text)) + text for text in texts]
    if not all(texts) or len(set(texts)) < len(texts):
        texts = [f"{at}. {text}" for at, text in enumerate(texts)]
    return [text if text.isalnum() else '"' + text.replace('"', '""') + '"' for text in texts]
