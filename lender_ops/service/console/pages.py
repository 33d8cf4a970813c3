"""The console's responses. Nothing is cached, framed, or fetched from elsewhere."""

import secrets
from datetime import datetime
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from lender_ops.reporting.pages import render
from lender_ops.service.console.visits import COOKIE, Visit
from lender_ops.service_settings import LOOPBACK

CONSOLE, SIGN_IN = "/console", "/console/sign-in"
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", "Referrer-Policy": "same-origin"}


def page(http: Request, template: str, code: int = 200, **values: Any) -> Response:
    visit: Visit | None = getattr(http.state, "visit", None)
    nonce, zone = secrets.token_urlsafe(16), ZoneInfo(visit.settings.timezone if visit else "UTC")

    def local(when: datetime | None) -> str:
        return f"{when.astimezone(zone):%Y-%m-%d %H:%M}" if when else ""

    known = {"visit": visit, "who": visit and visit.someone, "path": http.scope["path"], "nonce": nonce, "local": local}
    html = render(f"console/{template}.html", **known, **values)
    policy = f"{_POLICY}; script-src 'nonce-{nonce}'; connect-src 'self'; form-action 'self'"
    return _with_its_cookie(http, HTMLResponse(html, code, _HEADERS | {"Content-Security-Policy": policy}))


def report(http: Request, html: str) -> Response:
    """In a sandbox, since a pack may use the lender's own templates."""
    policy = f"{_POLICY}; sandbox allow-modals"
    return _with_its_cookie(http, HTMLResponse(html, headers=_HEADERS | {"Content-Security-Policy": policy}))


def go_to(http: Request, path: str, name: str = "") -> Response:
    return _with_its_cookie(http, RedirectResponse(path + quote(name, safe=""), 303, _HEADERS))


def error_page(http: Request, code: int, message: str) -> Response:
    if code == 401 and http.method == "GET":
        return go_to(http, SIGN_IN)
    return page(http, "sign_in" if code == 401 else "error", code, error=message, status=code)


def _with_its_cookie(http: Request, response: Response) -> Response:
    visit: Visit | None = getattr(http.state, "visit", None)
    if visit and visit.cookie != http.cookies.get(COOKIE):
        is_proxied = http.headers.get("x-forwarded-proto") == "https" or "https:" in (visit.settings.console.url or "")
        is_secure = is_proxied or http.url.hostname not in LOOPBACK
        response.set_cookie(COOKIE, visit.cookie, httponly=True, samesite="lax", secure=is_secure)
    return response
