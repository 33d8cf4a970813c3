"""Who is at the console. They sign in with their token, or a proxy that knows a shared secret vouches for them."""

import hashlib
import hmac
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl

from fastapi import Request
from fastapi.concurrency import run_in_threadpool

from lender_ops.decisions import tokens
from lender_ops.decisions.tokens import SignedIn
from lender_ops.errors import Busy, Forbidden, Refused, Unauthorised
from lender_ops.ledger import sessions
from lender_ops.ledger.sessions import Session
from lender_ops.service.context import SEE, Context, body_of
from lender_ops.service_settings import Proxy, secret_in
from lender_ops.settings import Settings

COOKIE, SECRET_HEADER = "lender_ops_session", "X-Lender-Ops-Proxy-Secret"
_MOST_FORM_BYTES, _SHORTEST_SECRET, _WAIT_SECONDS = 1 << 16, 32, 5
_STALE = (
    "This form is out of date, or did not come from the console. Load its page again. Sign-in needs cookies and HTTPS."
)


@dataclass
class Visit:
    settings: Settings
    cookie: str
    form: dict[str, str]
    """Its fields that are not blank."""
    someone: SignedIn | None = None

    @property
    def who(self) -> SignedIn:
        assert self.someone
        return self.someone

    @property
    def csrf(self) -> str:
        """Another site can make a browser send the cookie, but cannot read it."""
        return hashlib.sha256(f"csrf {self.cookie}".encode(errors="replace")).hexdigest()


class Visits:
    def __init__(self, context: Context) -> None:
        self._context, self._ledger = context, context.workspace.ledger

    async def of_anyone(self, http: Request) -> Visit:
        visit = await self._begun(http)
        await _read_form(http, visit)
        return visit

    async def of(self, http: Request, action: str) -> Visit:
        visit = await self._begun(http)
        visit.someone = http.state.who = await run_in_threadpool(self._identified, http, visit)
        visit.who.must(SEE)
        visit.who.must(action)
        await _read_form(http, visit)
        return visit

    def sign_in(self, visit: Visit, token: str) -> None:
        if visit.settings.console.proxy:
            raise Forbidden("Sign in through your organisation's proxy.")
        who = tokens.signed_in(self._context.tokens.by_digest(), tokens.digest(token))
        who.must(SEE)
        self._start(visit, who)

    def sign_out(self, visit: Visit) -> None:
        with self._ledger.unsealed(_WAIT_SECONDS) as connection:
            sessions.end(connection, tokens.digest(visit.cookie))
        visit.cookie = secrets.token_urlsafe(32)

    async def _begun(self, http: Request) -> Visit:
        settings = await run_in_threadpool(self._context.workspace.logged_settings)
        http.state.visit = visit = Visit(settings, http.cookies.get(COOKIE) or secrets.token_urlsafe(32), {})
        return visit

    def _identified(self, http: Request, visit: Visit) -> SignedIn:
        session = self._live_session(visit)
        if proxy := visit.settings.console.proxy:
            who = _vouched_for(http, proxy)
            if not session or session.token or session.name != who.name:
                self._start(visit, who)
            return who
        if not session or not session.token:
            raise Unauthorised("You are not signed in, or your session has ended.")
        return tokens.signed_in(self._context.tokens.by_digest(), session.token)

    def _live_session(self, visit: Visit) -> Session | None:
        limits, now = visit.settings.console, _now()
        with self._ledger.read() as view:
            session = sessions.find(view.connection, tokens.digest(visit.cookie))
        if not session or now - session.started_at >= limits.session_hours * 3_600e6:
            return None
        if (idle := (now - session.seen_at) / (limits.idle_minutes * 60e6)) >= 1:
            return None
        if idle > 0.03:
            with suppress(Busy), self._ledger.unsealed(0.05) as connection:
                sessions.touch(connection, session.digest, now)
        return session

    def _start(self, visit: Visit, who: SignedIn) -> None:
        """With a new cookie, so that one which was planted beforehand is worth nothing."""
        cookie, now = secrets.token_urlsafe(32), _now()
        with self._ledger.unsealed(_WAIT_SECONDS) as connection:
            sessions.end(connection, tokens.digest(visit.cookie))
            session = Session(tokens.digest(cookie), who.name, who.token, now, now)
            sessions.start(connection, session, now - round(visit.settings.console.idle_minutes * 60e6))
        visit.cookie = cookie


async def _read_form(http: Request, visit: Visit) -> None:
    if http.method == "POST":
        fields = parse_qsl((await body_of(http, _MOST_FORM_BYTES)).decode(errors="replace"))
        visit.form = {name: value.strip() for name, value in fields if value.strip()}
        is_ours = http.headers.get("sec-fetch-site", "same-origin") == "same-origin"
        if not is_ours or not _is_the_same(visit.form.pop("csrf", ""), visit.csrf):
            raise Forbidden(_STALE)


def _vouched_for(http: Request, proxy: Proxy) -> SignedIn:
    if len(secret := secret_in(proxy.secret_from)) < _SHORTEST_SECRET:
        raise Refused(f"{proxy.secret_from} needs at least {_SHORTEST_SECRET} characters.")
    named = http.headers.getlist(proxy.user_header)
    if not _is_the_same(http.headers.get(SECRET_HEADER, ""), secret) or len(named) != 1 or not named[0].strip():
        raise Forbidden("Sign in through your organisation's proxy.")
    name = named[0].encode("latin-1").decode(errors="replace").strip()
    tokens.person(name)
    groups = {each.strip() for each in http.headers.get(proxy.groups_header, "").split(",")}
    roles = [role for person, role in proxy.people.items() if person.casefold() == name.casefold()]
    roles += [role for group, role in proxy.groups.items() if group in groups]
    if not roles:
        raise Forbidden(f"{name} has no role. An administrator gives one under [console.proxy] in the settings.")
    return SignedIn(name, roles[0], None)


def _is_the_same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())


def _now() -> int:
    """The real time, since a rehearsal's clock may stand still."""
    return time.time_ns() // 1_000
