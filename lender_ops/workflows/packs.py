"""`report quarterly` and `report verify`."""

import json
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from lender_ops.errors import Refused
from lender_ops.governance.figures import Difference, differences
from lender_ops.governance.quarter import Quarter
from lender_ops.ledger import records
from lender_ops.ledger.erasures import Erasures
from lender_ops.ledger.verify import verify
from lender_ops.moments import date_of, day_of
from lender_ops.reporting.pack import STORED, Sealed
from lender_ops.reporting.pack_pages import Presentation
from lender_ops.results import Status
from lender_ops.shadow.drilled import Drilled
from lender_ops.shadow.outputs import WhatIf
from lender_ops.workflows import pack_files
from lender_ops.workflows.pack_figures import DRAFT, KIND, computed
from lender_ops.workflows.version import code_version
from lender_ops.workflows.workspace import Workspace

_FILES = "pack files"
_OF_PERSONAL_VALUES = re.compile(
    r"annex|pack\.(status|verdict|decisions_needed|fair_lending|since\.statuses"
    r"|night\.(status|checks|drift|evidence|lotteries|expansions|shadow|challenger))"
)
_MOST_LISTED = 50


@dataclass(frozen=True)
class Issued:
    quarter: str
    status: Status
    verdict: str
    decisions_needed: tuple[str, ...]
    date: date
    position: int
    head: str
    is_draft: bool
    was_frozen: bool
    """Its figures are those of an earlier run."""
    report: str
    data: str
    annex: str | None


@dataclass(frozen=True)
class Checked:
    ok: bool
    quarter: str
    position: int
    problems: tuple[str, ...]
    differences: tuple[Difference, ...]
    erased: tuple[Difference, ...]
    """Figures that are as they were issued, and that an erasure since has made impossible to recompute."""
    notes: tuple[str, ...]


class Packs:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def quarterly(self, quarter: str, *, reissue: bool = False, position: int | None = None) -> Issued:
        """The first run after the quarter's end freezes its figures. Later ones write the same figures again."""
        workspace, period = self._workspace, Quarter.named(quarter)
        settings = workspace.settings()
        last, look = (
            min(period.last, workspace.business_date(settings, None)),
            Presentation.read(workspace.folder, settings.report, period.name),
        )
        if last < period.first:
            raise Refused(f"{period.name} has not had a full day yet.")
        is_draft = last < period.last
        frozen = None if is_draft or reissue else self._stored(KIND, period.last)
        if frozen and position not in (None, json.loads(frozen)["pack"]["position"]):
            raise Refused(
                f"{period.name} is frozen at position {json.loads(frozen)['pack']['position']}. To replace it, "
                f"add --reissue."
            )
        sealed = (
            STORED.validate_json(frozen)
            if frozen
            else self._computed(
                period, last, position, self._carried("drill", Drilled), self._carried("shadow-what-if", WhatIf)
            )
        )
        files, pack = pack_files.rendered(sealed, look), sealed.pack
        digests = {name: pack_files.digest(content) for name, content in files.items()}
        with workspace.ledger.write(records.RUN_BATCH, workspace.now()) as batch:
            for kind, result in (
                (DRAFT if is_draft else KIND, None if frozen else STORED.dump_json(sealed).decode()),
                (_FILES, json.dumps(digests)),
            ):
                if result:
                    records.store_run(
                        batch,
                        records.RunKey(kind, day_of(last), pack.position, 0, code_version()),
                        pack.position,
                        result,
                    )
        stem = workspace.report(f"quarterly-{period.name}")
        pack_files.write(files, stem)
        annex = f"{stem}-fair-lending.html" if sealed.annex else None
        return Issued(
            period.name,
            pack.status,
            pack.verdict,
            pack.decisions_needed,
            last,
            pack.position,
            pack.head,
            is_draft,
            bool(frozen),
            f"{stem}.html",
            str(stem),
            annex,
        )

    def verify(self, pack: str | Path | None = None) -> Checked:
        """`pack` is a quarter, or the path of a pack's page or folder. By default it is the latest in `out/`."""
        workspace, stem = self._workspace, self._stem(pack)
        stated = pack_files.read(stem)
        period, position, day = (
            Quarter.named(stated["quarter"]["name"]),
            stated["position"],
            day_of(date.fromisoformat(stated["date"])),
        )
        with workspace.ledger.read() as view:
            problems, erased_now = list(verify(view, stated["head"]).problems), len(Erasures.of(view).erased)
            issued = [json.loads(each) for kind in (KIND, DRAFT) for each in records.runs_at(view, kind, day, position)]
            latest = [json.loads(each)["pack"] for each in records.runs_at(view, KIND, day_of(period.last))[-1:]]
            renderings = [json.loads(each) for each in records.runs_at(view, _FILES, day, position)]
        if not issued:
            return Checked(
                False,
                period.name,
                position,
                (*problems, "This ledger never issued a pack of that date and position."),
                (),
                (),
                (),
            )
        sealed = min(reversed(issued), key=lambda each: len(list(differences(stated, each["pack"]))))
        own, notes = STORED.validate_json(json.dumps(sealed)), []
        if latest and latest[0] != sealed["pack"]:
            notes.append(f"It has been replaced by a pack frozen at position {latest[0]['position']}.")
        again = STORED.dump_python(
            self._computed(period, date_of(day), position, own.pack.drills, own.pack.what_ifs), mode="json"
        )
        if (version := own.pack.night.code_version) != code_version():
            notes.append(
                f"It was computed by lender-ops {version}, and this is {code_version()}. "
                f"A change of method also shows as a difference."
            )
        again["pack"]["night"]["code_version"] = version
        moved, is_erased = (
            list(differences(STORED.dump_python(own, mode="json"), again)),
            erased_now > own.pack.erasures["erased"],
        )
        erased = [each for each in moved if is_erased and _OF_PERSONAL_VALUES.match(each.figure)]
        found = [*differences(stated, sealed["pack"], "pack"), *(each for each in moved if each not in erased)]
        look = Presentation.read(workspace.folder, workspace.settings().report, period.name)
        problems += pack_files.edited(stem, renderings, own, look, notes)
        differing, lost = (
            tuple(_unless_restricted(each) for each in listed[:_MOST_LISTED]) for listed in (found, erased)
        )
        return Checked(
            not problems and not found,
            period.name,
            position,
            tuple(problems[:_MOST_LISTED]),
            differing,
            lost,
            tuple(notes),
        )

    def _computed(
        self, period: Quarter, last: date, position: int | None, drills: Drilled | None, what_ifs: WhatIf | None
    ) -> Sealed:
        with self._workspace.book(last, position) as book:
            return computed(book, period, code_version(), drills, what_ifs)

    def _stored(self, kind: str, last: date) -> str | None:
        with self._workspace.ledger.read() as view:
            return next(reversed(records.runs_at(view, kind, day_of(last))), None)

    def _carried[Carried](self, name: str, kind: type[Carried]) -> Carried | None:
        """The result that a command left beside its page."""
        path = self._workspace.report(f"{name}.json")
        try:
            return TypeAdapter(kind).validate_json(path.read_bytes()) if path.is_file() else None
        except ValidationError as error:
            raise Refused(f"{path} cannot be read. Run its command again, or delete it.") from error

    def _stem(self, pack: str | Path | None) -> Path:
        if not (pack := pack or max(self._workspace.report("").glob("quarterly-????Q?"), default=None)):
            raise Refused("There is no pack in out/. `lender-ops report quarterly` writes one.")
        path = Path(pack)
        if not path.exists():
            return self._workspace.report(f"quarterly-{Quarter.named(str(pack)).name}")
        return path.parent if path.name == "pack.json" else path.with_name(path.name.removesuffix(".html"))


def _unless_restricted(difference: Difference) -> Difference:
    return (
        Difference(re.sub(r" [^\]]*", "", difference.figure), "restricted", "restricted")
        if difference.figure.startswith("annex")
        else difference
    )
