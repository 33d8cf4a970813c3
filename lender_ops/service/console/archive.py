"""The pages in `out/`, and who may read each. A file of any other name is never served."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

from starlette.exceptions import HTTPException

from lender_ops.decisions.tokens import SignedIn
from lender_ops.errors import Forbidden
from lender_ops.reporting.marks import without_marked_parts
from lender_ops.service.context import PROTECTED
from lender_ops.settings import Settings
from lender_ops.workflows.workspace import Workspace

_FAIR_LENDING = "Fair lending"
_KINDS = {
    "Quarterly packs": r"quarterly-\d{4}Q\d",
    "Nights": r"nightly-.+",
    "Plans and memos": r"(plan|proposal|memo|dry-run|replay)-.+",
    _FAIR_LENDING: r"fairness-.+|quarterly-\d{4}Q\d-fair-lending",
    "Models and research": r"(model|shadow)-.+|drill|servicing(-.+)?",
}
_MAY_QUOTE_FINDINGS = ("nightly-", "plan-", "proposal-", "memo-")


@dataclass(frozen=True)
class Filed:
    name: str
    written_at: datetime
    kilobytes: int


def listed(workspace: Workspace, who: SignedIn) -> dict[str, list[Filed]]:
    found: dict[str, list[Filed]] = {kind: [] for kind in _KINDS if kind != _FAIR_LENDING or who.may(PROTECTED)}
    for path in sorted(workspace.report("").glob("*.html"), reverse=True):
        if (kind := _kind_of(path.name)) in found:
            about = path.stat()
            found[kind].append(Filed(path.name, datetime.fromtimestamp(about.st_mtime, UTC), about.st_size // 1_000))
    return found


def read(workspace: Workspace, settings: Settings, who: SignedIn, name: str) -> str:
    if (kind := _kind_of(name)) == _FAIR_LENDING:
        who.must(PROTECTED)
    if not kind or name not in (path.name for path in workspace.report("").glob("*.html")):
        raise HTTPException(404, "There is no such report.")
    html = workspace.report(name).read_text(encoding="utf-8")
    if who.may(PROTECTED) or not name.startswith(_MAY_QUOTE_FINDINGS):
        return html
    if (shown := without_marked_parts(html)) is None and settings.protected:
        raise Forbidden(
            "This page does not mark its figures about protected groups, so it needs the role fair_lending."
        )
    return shown or html


def _kind_of(name: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if re.fullmatch(f"({pattern})\\.html", name)), "")
