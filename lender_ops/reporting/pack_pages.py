"""Renders a pack and its annex, with the lender's own commentary, look and templates."""

import base64
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2

from lender_ops.documents import read_toml
from lender_ops.errors import Refused
from lender_ops.reporting import fairness_charts, shadow_charts
from lender_ops.reporting.pack import Annex, Pack
from lender_ops.reporting.pages import night_values, templates
from lender_ops.results import by_gravity
from lender_ops.settings import Report

SECTIONS = {
    "inventory": "Models, policies and owners",
    "changes": "Change log and restatements",
    "data": "Data quality",
    "stability": "Stability",
    "performance": "Discrimination and calibration",
    "overrides": "Overrides",
    "evidence": "The evidence map",
    "learning": "Lotteries and expansion steps",
    "servicing": "Servicing dependence",
    "shadow": "The shadow world",
    "drills": "Can the gates fail?",
    "reasons": "Reasons sent",
    "findings": "Open findings and waivers",
    "supervision": "Supervisory topics",
    "methods": "Methods and limits",
    "sign_off": "Sign-off",
    "appendix": "Appendix: research detail",
}
_COMMENTED = ("summary", *SECTIONS, "fair_lending")
_IMAGES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".svg": "svg+xml"}
_LARGEST_LOGO, _LONGEST_COMMENT = 300_000, 20_000


@dataclass(frozen=True)
class Presentation:
    """None of this is a figure, so it may change after a pack is frozen."""

    folder: Path
    report: Report
    commentary: dict[str, str]
    logo: str | None

    @classmethod
    def read(cls, folder: Path, report: Report, quarter: str) -> Presentation:
        path = folder / "commentary" / f"{quarter}.toml"
        commentary = read_toml(path) if path.exists() else {}
        for name, text in commentary.items():
            if name not in _COMMENTED or not isinstance(text, str) or len(text) > _LONGEST_COMMENT:
                raise Refused(
                    f"{path}: {name} must be text of up to {_LONGEST_COMMENT:,} characters, "
                    f"for one of: {', '.join(_COMMENTED)}."
                )
        return cls(folder, report, commentary, _logo(folder / report.logo) if report.logo else None)

    def pack(self, pack: Pack) -> str:
        return self._rendered(
            "pack.html", pack=pack, sections=SECTIONS, shadow_charts=shadow_charts, **night_values(pack.night)
        )

    def annex(self, pack: Pack, annex: Annex) -> str:
        values = {
            "review": annex.review,
            "settings": pack.night.settings,
            "checks": sorted(annex.review.checks, key=by_gravity),
        }
        return self._rendered(
            "annex.html", pack=pack, annex=annex, in_full=True, fairness_charts=fairness_charts, **values
        )

    def _rendered(self, name: str, **values: Any) -> str:
        try:
            return templates(self.folder / "templates").get_template(name).render(values, look=self)
        except jinja2.TemplateError as error:
            if not (self.folder / "templates").is_dir():
                raise
            raise Refused(f"A template in {self.folder / 'templates'} cannot be used: {error}.") from error


def _logo(path: Path) -> str:
    if path.suffix.lower() not in _IMAGES or not path.is_file() or path.stat().st_size > _LARGEST_LOGO:
        raise Refused(f"The logo, {path}, must be a PNG, JPEG or SVG file of up to {_LARGEST_LOGO // 1_000} kB.")
    return f"data:image/{_IMAGES[path.suffix.lower()]};base64,{base64.b64encode(path.read_bytes()).decode()}"
