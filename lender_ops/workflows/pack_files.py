"""A pack's pages and data files: writing them, and finding edits to them."""

import hashlib
import json
import re
from collections.abc import Iterator
from datetime import date
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from lender_ops.errors import Refused
from lender_ops.files import PRIVATE, SHARED, replacing
from lender_ops.governance.figures import csv_files
from lender_ops.reporting.pack import STORED, Sealed
from lender_ops.reporting.pack_pages import Presentation


def rendered(sealed: Sealed, look: Presentation) -> dict[str, bytes]:
    """Each name follows the pack's own, so that a copy can be renamed."""
    content, files = STORED.dump_python(sealed, mode="json"), {".html": look.pack(sealed.pack).encode()}
    if sealed.annex:
        files["-fair-lending.html"] = look.annex(sealed.pack, sealed.annex).encode()
    for folder, name in (("", "pack"), ("-fair-lending", "annex")):
        if content[name]:
            files[f"{folder}/{name}.json"] = json.dumps(content[name], indent=1, ensure_ascii=False).encode()
            files |= {f"{folder}/{table}": rows for table, rows in csv_files(content[name]).items()}
    return files


def write(files: dict[str, bytes], stem: Path) -> None:
    """The annex is for its owner's eyes only."""
    paths = {Path(f"{stem}{name}"): name for name in files}
    for path, name in paths.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, PRIVATE if name.startswith("-") else SHARED) as draft:
            draft.write_bytes(files[name])
    annex = Path(f"{stem}-fair-lending")
    for earlier in {*stem.glob("*.*"), *annex.glob("*.*"), annex.with_suffix(".html")} - paths.keys():
        earlier.unlink(missing_ok=True)


def read(stem: Path) -> dict[str, Any]:
    try:
        stated: dict[str, Any] = json.loads((stem / "pack.json").read_bytes())
        TypeAdapter(tuple[str, int, date, str]).validate_python(
            (stated["quarter"]["name"], stated["position"], stated["date"], stated["head"])
        )
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Refused(
            f"{stem / 'pack.json'} is missing, or is not a pack's data. Keep a pack's folder beside its page."
        ) from error
    return stated


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def edited(
    stem: Path, renderings: list[dict[str, str]], sealed: Sealed, look: Presentation, notes: list[str]
) -> Iterator[str]:
    """Every rendering's digests were sealed. A file that has none of them is compared with a new rendering."""
    names, fresh = renderings[-1], None
    if sealed.annex and not any(Path(f"{stem}{name}").exists() for name in names if name.startswith("-")):
        names = {name: each for name, each in names.items() if not name.startswith("-")}
        notes.append("The fair-lending annex is not beside the pack, so its files were not checked.")
    for name in names:
        if not (path := Path(f"{stem}{name}")).is_file():
            yield f"{path} is missing."
        elif digest(content := path.read_bytes()) not in {each.get(name) for each in renderings}:
            fresh = fresh or rendered(sealed, look)
            yield (
                f"{path.name} is not as it was issued. "
                f"{'' if name.startswith('-') else _first_edit(content, fresh.get(name, b''))}"
            ).strip()


def _first_edit(edited: bytes, issued: bytes) -> str:
    lines = (text.decode(errors="replace").splitlines() for text in (edited, issued))
    for number, pair in enumerate(zip(*lines, strict=False), 1):
        if pair[0] != pair[1]:
            now, then = (re.sub("<[^>]*>", " ", line).replace(",", ", ").split() for line in pair)
            for change, start, end, first, last in SequenceMatcher(None, now, then).get_opcodes():
                if change != "equal":
                    said = (
                        " ".join(words)[:80].replace(", ", ",")
                        for words in (now[start:end], then[first:last], now[max(start - 8, 0) : start])
                    )
                    return "Line {} has “{}” for “{}”, after “{}”.".format(number, *said)
            return f"It differs from line {number}."
    return "Lines were added or removed at its end."
