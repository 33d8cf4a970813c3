"""Making, listing and revoking tokens."""

from lender_ops.decisions import tokens
from lender_ops.decisions.standing import Standing, Token
from lender_ops.decisions.tokens import Credential
from lender_ops.ledger import log, tables
from lender_ops.workflows.workspace import Workspace


class Tokens:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def create(self, name: str, role: str) -> str:
        self._workspace.settings()
        with self._workspace.turn("token") as (_, standing, now):
            return tokens.create(standing, name, role, now)

    def revoke(self, name: str, token: Credential = None) -> int:
        """Whoever has the workspace itself needs no token."""
        with self._workspace.turn("token") as (_, standing, now):
            if token:
                tokens.holder(standing.tokens, token, "manage tokens")
            return tokens.revoke(standing, name, now)

    def by_digest(self) -> dict[str, Token]:
        standing = Standing()
        with self._workspace.ledger.read() as view:
            standing.read(tables.tokens, log.events_after(view, tables.tokens, 0))
        return standing.tokens
