"""Sends alerts by email and by webhook.

The outbox is the alerts' journal, which commits with the problem itself. A channel's last finished job says how far
it has read. A crash just after sending repeats a message, and nothing loses one.
"""

import html
import smtplib
import ssl
from email.message import EmailMessage
from email.utils import formatdate
from hashlib import sha256

import httpx

from lender_ops.decisions.alerts import Alert, replayed
from lender_ops.errors import Refused
from lender_ops.ledger import jobs, log, records, tables
from lender_ops.ledger.jobs import Claim
from lender_ops.service_settings import Email, secret_in
from lender_ops.settings import Settings
from lender_ops.workflows.workspace import Workspace

_TOLD = ("opened", "reopened", "assigned", "resolved")
_WAIT_SECONDS, _MOST_LINES = 10, 50


def send(workspace: Workspace, channel: str, claim: Claim) -> str:
    settings = workspace.logged_settings()
    with workspace.ledger.read() as view:
        events = replayed(each for each in log.events_after(view, tables.alerts, 0) if each["number"] <= claim.key)
        sent = [each.key for each in jobs.claims(view.connection) if each.name == claim.name and each.finished_at]
        identity = f"{records.first_seal(view)} {channel} {claim.key}"
    if sent:
        news = [(each["event"], alert) for each, alert in events if each["number"] > max(sent)]
    else:  # a new channel hears of what is open, and of no history
        latest = {alert.number: alert for _, alert in events}
        news = [("opened", alert) for alert in latest.values() if alert.state in ("open", "acknowledged")]
    news = [(event, alert) for event, alert in news if event in _TOLD and _is_for(channel, alert, settings)]
    if news:
        lines = [f"Alert {each.number} {event}. {each.title}. Owner: {each.owner}." for event, each in news]
        heading = lines[0] if len(news) == 1 else f"News of {len(news):,} alerts."
        more = [f"And {len(lines) - _MOST_LINES:,} more."] * (len(lines) > _MOST_LINES)
        deliver(settings, channel, heading, [*lines[:_MOST_LINES], *more] * (len(news) > 1), identity)
    return f"It told of {len(news):,} alerts." if news else "There was nothing to tell."


def _is_for(channel: str, alert: Alert, settings: Settings) -> bool:
    email = settings.alerts.email
    if not email or channel == "webhook" or channel in email.to:
        return True
    return any(to == channel and owner.casefold() == alert.owner.casefold() for owner, to in email.owners.items())


def deliver(settings: Settings, channel: str, heading: str, lines: list[str], identity: str) -> None:
    heading = " ".join(f"[{'Rehearsal: ' * settings.rehearsal}{settings.name}] {heading}".split())
    url = settings.console.url
    where = f"{url.rstrip('/')}/console/alerts" if url else "See the console, or `lender-ops alerts list`."
    text = "\n".join([heading, *lines, where])
    if channel == "webhook":
        assert settings.alerts.webhook
        _post(secret_in(settings.alerts.webhook.url_from), text)
    else:
        assert settings.alerts.email
        _mail(settings.alerts.email, channel, heading, text, identity)


def _post(url: str, text: str) -> None:
    """The URL is a secret, so no error quotes it. Slack would read an unescaped <!channel> as a command."""
    try:
        response = httpx.post(url, json={"text": html.escape(text, quote=False)}, timeout=_WAIT_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Refused(f"The webhook could not be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise Refused(f"The webhook answered {response.status_code}.")


def _mail(email: Email, to: str, subject: str, text: str, identity: str) -> None:
    message, domain = EmailMessage(), email.sender.partition("@")[2]
    message["From"], message["To"], message["Subject"], message["Date"] = email.sender, to, subject, formatdate()
    message["Message-ID"] = f"<{sha256(identity.encode()).hexdigest()[:32]}@{domain}>"  # a repeat has the same one
    message.set_content(text, cte="quoted-printable")
    address, trust = (email.host, email.port, domain), ssl.create_default_context()
    try:
        with (
            smtplib.SMTP_SSL(*address, timeout=_WAIT_SECONDS, context=trust)
            if email.security == "tls"
            else smtplib.SMTP(*address, timeout=_WAIT_SECONDS)
        ) as server:
            if email.security == "starttls":
                server.starttls(context=trust)
            if email.user:
                server.login(email.user, secret_in(email.password_from))
            server.send_message(message)
    except OSError as error:
        raise Refused(f"The mail server {email.host} did not take the message: {error}") from error
