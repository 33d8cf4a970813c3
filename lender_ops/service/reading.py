"""What a request asks of the book. These run in workers."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from lender_ops.decisions.audit import Audit
from lender_ops.decisions.tokens import SignedIn
from lender_ops.names import name_key
from lender_ops.service.context import PROTECTED
from lender_ops.workflows.lender import Lender
from lender_ops.workflows.workspace import Workspace


def warm_up(_: Workspace) -> None:
    """Loads the planner while someone is still typing."""
    import_module("lender_ops.experiments.planner")


def dry_run(workspace: Workspace, plan: dict[str, Any]) -> str:
    return Lender(workspace).dry_run(plan, seeds=50, workers=1).report


def audit(workspace: Workspace, application_id: str, who: SignedIn) -> Audit:
    """An attribute that was sent before it was declared was logged among the features."""
    found = Lender(workspace).audit(application_id)
    barred = set() if who.may(PROTECTED) else {*map(name_key, workspace.logged_settings().protected), "surname"}

    def shown(values: dict[str, Any]) -> dict[str, Any]:
        features = {name: value for name, value in values.get("features", {}).items() if name_key(name) not in barred}
        return values | ({"features": features} if "features" in values else {})

    return replace(found, facts=shown(found.facts), request=found.request and shown(found.request))
