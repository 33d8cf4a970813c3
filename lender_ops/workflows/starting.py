"""`init`: writes a new workspace's settings, and drafts a map from the user's own file."""

from dataclasses import dataclass
from pathlib import Path

from lender_ops.errors import Refused
from lender_ops.intake.draft import Draft, draft_from, known_headings
from lender_ops.intake.formats import open_source
from lender_ops.intake.maps import FileOptions
from lender_ops.reporting.pages import render
from lender_ops.workflows.workspace import SETTINGS_FILE

MAP_FILE = "map.toml"


@dataclass(frozen=True)
class Started:
    settings: str
    map: str | None
    columns: dict[str, str]
    features: tuple[str, ...]
    to_confirm: tuple[str, ...]


def start(folder: Path, sample: Path | None, options: FileOptions) -> Started:
    """In an existing workspace, drafts only a map for one more export. No file is ever overwritten."""
    settings, mapping = folder / SETTINGS_FILE, folder / MAP_FILE
    if folder.exists() and not folder.is_dir():
        raise Refused(f"{folder} is a file. Name a folder for the workspace.")
    if settings.exists() and sample is None:
        raise Refused(f"{settings} already exists. Edit it, or name another folder.")
    if sample and (settings.exists() or mapping.exists()):
        mapping = folder / f"{sample.name.split('.')[0]}.{MAP_FILE}"
        if mapping.exists():
            raise Refused(f"{mapping} already exists. Edit it, or delete it to draft it again.")
    draft = draft_from(open_source(sample, options, known_headings())) if sample else Draft()
    folder.mkdir(parents=True, exist_ok=True)
    if settings.exists():
        draft = draft.for_map_only()
    else:
        text = render("drafts/settings.toml", name=folder.resolve().name, draft=draft)
        settings.write_text(text, encoding="utf-8")
    if sample:
        chosen = options.model_dump(exclude_defaults=True)
        mapping.write_text(render("drafts/map.toml", source=sample.name, options=chosen, draft=draft), encoding="utf-8")
    features = (*draft.numeric, *draft.categorical)
    return Started(str(settings), str(mapping) if sample else None, draft.columns, features, tuple(draft.to_confirm))
