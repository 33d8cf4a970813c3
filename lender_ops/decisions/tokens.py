"""Who is asking, and what their role may do. The ledger keeps only a token's hash."""

import hashlib
import secrets
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import get_args

from lender_ops.decisions.standing import Standing, Token
from lender_ops.errors import Forbidden, Refused, Unauthorised
from lender_ops.ledger import tables
from lender_ops.service_settings import Role

ROLES: tuple[str, ...] = get_args(Role)
_STAFF = ("analyst", "approver", "auditor", "fair_lending", "admin")
_MAY = {
    "decide": ("origination", "admin"),
    "post facts": ("origination", "admin"),
    "assign accounts": ("origination", "admin"),
    "propose": ("analyst", "approver", "admin"),
    "approve": ("approver", "admin"),
    "stop": ("analyst", "approver", "fair_lending", "admin"),
    "advance": ("approver", "admin"),
    "resume": ("approver", "admin"),
    "resolve an alert": ("approver", "admin"),
    "waive": ("approver", "fair_lending", "admin"),
    "erase": ("admin",),
    "hold": ("approver", "admin"),
    "rotate the key": ("admin",),
    "see protected data": ("fair_lending",),
    "see the status": _STAFF,
    "look up a decision": _STAFF,
    "take up an alert": ("analyst", "approver", "fair_lending", "admin"),
    "retry a job": ("admin",),
    "manage tokens": ("admin",),
    "read the metrics": (*_STAFF, "monitoring"),
    "read the API's description": ROLES,
}


@dataclass(frozen=True)
class SignedIn:
    """Someone whom the service has identified. `token` is a hash, and None for one whom a proxy vouches for."""

    name: str
    role: str
    token: str | None

    def may(self, action: str) -> bool:
        return self.role in _MAY[action]

    def must(self, action: str) -> None:
        if not self.may(action):
            raise Forbidden(f"The role {self.role} may not {action}. That needs: {', '.join(_MAY[action])}.")


Credential = str | SignedIn | None


def digest(token: str) -> str:
    """A plain hash is enough, as a token is 256 random bits."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def person(name: str) -> str:
    """One person, however the name is typed."""
    key = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name))).casefold()
    if not key or len(name) > 100 or not name.isprintable():
        raise Refused("A name needs a letter or a digit, and at most 100 printable characters.")
    return key


def create(standing: Standing, name: str, role: str, now: int) -> str:
    person(name)
    if role not in ROLES:
        raise Refused(f"{role!r} is not a role. The roles are: {', '.join(ROLES)}.")
    token = f"lo_{secrets.token_urlsafe(32)}"
    standing.note(tables.tokens, event="created", name=name.strip(), role=role, digest=digest(token), at=now)
    return token


def revoke(standing: Standing, name: str, now: int) -> int:
    held = [token.name for token in standing.tokens.values() if person(token.name) == person(name)]
    if not held:
        raise Refused(f"{name!r} has no token. `lender-ops token list` shows who has.")
    for spelling in dict.fromkeys(held):
        standing.note(tables.tokens, event="revoked", name=spelling, at=now)
    return len(held)


def signed_in(tokens: Mapping[str, Token], hashed: str) -> SignedIn:
    if (found := tokens.get(hashed)) is None:
        raise Unauthorised("The token is not known, or has been revoked. `lender-ops token create` makes one.")
    return SignedIn(found.name, found.role, hashed)


def holder(tokens: Mapping[str, Token], token: str | SignedIn, action: str) -> str:
    hashed = digest(token.strip()) if isinstance(token, str) else token.token
    who = token if isinstance(token, SignedIn) and not hashed else signed_in(tokens, hashed or "")
    who.must(action)
    return who.name


def actor(standing: Standing, by: str | None, token: Credential, action: str) -> str:
    """A rehearsal takes a name on trust. Anywhere else, the token must be that person's."""
    if not token:
        if by is not None and standing.settings.rehearsal and person(by):
            return by.strip()
        raise Unauthorised(f"To {action}, give your token in LENDER_OPS_TOKEN or with --token.")
    name = holder(standing.tokens, token, action)
    if by is not None and person(by) != person(name):
        raise Forbidden(f"This token is not {by}'s.")
    return name
