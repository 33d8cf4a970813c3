"""The workspace's lottery secret, and the key that each plan takes from it."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from lender_ops.decisions import draw
from lender_ops.decisions.plans import Plan
from lender_ops.errors import Refused


class Keys:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._of_plan: dict[str, bytes] = {}

    def of(self, plan: Plan) -> bytes | None:
        """None unless a secret here, current or retired, is the one that the plan was approved with."""
        for path in () if plan.name in self._of_plan else (self.path, *self._retired()):
            with suppress(OSError):
                key = draw.plan_key(path.read_bytes().strip(), plan.name)
                if draw.fingerprint(key) == plan.key_fingerprint:
                    self._of_plan[plan.name] = key
        return self._of_plan.get(plan.name)

    def new_fingerprint(self, plan: Plan) -> str:
        if not self.path.exists():
            self._make_secret()
        return draw.fingerprint(draw.plan_key(self.path.read_bytes().strip(), plan.name))

    def rotate(self) -> Path:
        """Returns the retired secret, which approved plans and audits still need."""
        if not self.path.exists():
            raise Refused("There is no lottery secret yet. The first approved plan makes one.")
        retired = self.path.rename(self.path.with_name(f"{self.path.name}.retired-{uuid4().hex[:8]}"))
        self._make_secret()
        return retired

    def _retired(self) -> list[Path]:
        return sorted(self.path.parent.glob(f"{self.path.name}.retired-*"))

    def _make_secret(self) -> None:
        """It appears whole or not at all, and never replaces one that is there."""
        self.path.parent.mkdir(mode=0o700, exist_ok=True)
        draft = self.path.with_name(f".{uuid4().hex}")
        draft.touch(mode=0o600)
        with draft.open("w") as file:
            print(secrets.token_hex(32), file=file, flush=True)
            os.fsync(file)
        with suppress(FileExistsError):
            self.path.hardlink_to(draft)
        draft.unlink()
