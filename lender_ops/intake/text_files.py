"""Opens a text file, plain or gzipped, and holds it to the limits before anything parses it."""

import codecs
import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from lender_ops.errors import Refused
from lender_ops.intake.header import HEAD_ROWS
from lender_ops.intake.source import MOST_ROW_CHARACTERS, refuse_if_too_long

_MOST_EXPANSION, _ANY_EXPANSION_UP_TO = 300, 250_000_000


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with opener(path, "rt", encoding=codec, newline="") as text:
            yield text
    except UnicodeError as error:
        raise Refused(
            f"{path.name} is not in the {encoding} encoding. Name its encoding with --encoding: often cp1252 "
            'from Windows, or utf-16 for Excel\'s "Unicode text". If it is not text, give it its own extension, '
            "such as .xlsx or .gz."
        ) from error
    except LookupError as error:
        if type(error) is not LookupError:
            raise
        raise Refused(f"{encoding!r} is not a known encoding. Try utf-8, cp1252 or utf-16.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise Refused(f"{path.name} is cut off or damaged ({error}). Copy or export it again.") from error
    except PermissionError as error:
        raise Refused(f"{path} cannot be read: {error.strerror}.") from error


def check_text(path: Path, encoding: str) -> None:
    """Counting is far quicker than parsing, so this refuses in seconds. Afterwards any line is safe to read."""
    lines = characters = 0
    with open_text(path, encoding) as text:
        while chunk := text.read(MOST_ROW_CHARACTERS):
            if not characters and chunk.startswith(codecs.BOM_UTF8.decode(encoding, "replace")):
                raise Refused(f"{path.name} is marked as UTF-8, and not {encoding}. Give --encoding utf-8.")
            # Only a line that runs past the end of a chunk can be longer than one.
            begun = len(chunk) - 1 - max(chunk.rfind("\n"), chunk.rfind("\r"))
            rest = text.readline(MOST_ROW_CHARACTERS + 1)
            if begun + len(rest.rstrip("\r\n")) > MOST_ROW_CHARACTERS:
                raise Refused(f"{path.name} has a line of over {MOST_ROW_CHARACTERS:,} characters, which is the limit.")
            lines += line_breaks(chunk + rest)
            characters += len(chunk) + len(rest)
            refuse_if_too_long(path.name, lines - HEAD_ROWS)
            bytes_read = os.lseek(text.fileno(), 0, os.SEEK_CUR)
            if characters > _ANY_EXPANSION_UP_TO and characters > _MOST_EXPANSION * bytes_read:
                raise Refused(
                    f"{path.name} unpacks to over {_MOST_EXPANSION} times its size, which is the limit. "
                    "If it is the right file, unpack it first."
                )


def line_breaks(text: str) -> int:
    return text.count("\n") or text.count("\r")
