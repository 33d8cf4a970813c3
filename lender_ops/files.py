"""Writes a file whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

PRIVATE, SHARED = 0o600, 0o666


@contextmanager
def replacing(path: Path, mode: int = PRIVATE, *, resuming: bool = False) -> Iterator[Path]:
    """Yields a draft to write to. Readers see the old file or the new one, even if the disk fills.

    With `resuming` the draft's name is fixed, so one that a killed writer left is used again and does not linger.
    """
    draft = path.with_name(f".{path.name if resuming else uuid4().hex}.draft")
    try:
        draft.touch(mode=mode)
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
