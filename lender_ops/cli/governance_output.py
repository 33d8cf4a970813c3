"""Prints packs and their checks."""

from lender_ops.cli.terminal import COLOURS, Terminal
lazy from lender_ops.workflows.packs import Checked, Issued


class GovernanceOutput(Terminal):
    def issued(self, found: Issued) -> None:
        self._begin(found)
        self._say(f"{found.quarter}: {found.verdict}", *(f"  - {each}" for each in found.decisions_needed), "")
        if found.is_draft:
            self._say(f"The quarter is not over, so this is a draft up to {found.date}.")
        else:
            again = " To take in later facts, add --reissue." * found.was_frozen
            self._say(f"It {'was' if found.was_frozen else 'is now'} frozen at position {found.position}.{again}")
        self._say(
            f"Pack:  {found.report}",
            f"Data:  {found.data}",
            *[f"Annex: {found.annex} (restricted)"] * bool(found.annex),
        )

    def checked(self, found: Checked) -> None:
        self._begin(found)
        self.failed = not found.ok
        verdict = "verifies against the ledger" if found.ok else "does NOT verify"
        self._say(
            f"The pack for {found.quarter}, at position {found.position}, {verdict}.",
            style=COLOURS["pass" if found.ok else "fail"],
        )
        self._say(*found.problems, *found.notes)
        for heading, listed in (
            ("Figure that differs", found.differences),
            ("Cannot be recomputed since an erasure", found.erased),
        ):
            self._table(
                [heading, "Stated", "Found"], ([each.figure, str(each.stated), str(each.found)] for each in listed)
            )
