"""The challengers that the ledger holds."""

from lender_ops.ledger import tables
from lender_ops.ledger.batch import Batch
from lender_ops.ledger.view import View


def store(batch: Batch, name: str, business_day: int, card: str, model: str) -> None:
    batch.record(tables.models, name=name, business_day=business_day, card=card, model=model)


def cards(view: View, by_business_day: int | None = None) -> dict[str, str]:
    """By name, oldest first."""
    query = view.select(tables.models, "name", "card").order_by(tables.models.c.id)
    if by_business_day is not None:
        query = query.where(tables.models.c.business_day <= by_business_day)
    return {row.name: row.card for row in view.connection.execute(query)}


def stored(view: View, name: str) -> str:
    return str(view.connection.execute(view.select(tables.models, "model").filter_by(name=name)).scalar_one())
