"""What Prometheus reads. Labels name routes, plans and kinds, and never a person or an application."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from lender_ops.ledger import jobs
from lender_ops.service.context import Context
from lender_ops.workflows import schedule
from lender_ops.workflows.schedule import NIGHT, SECOND

_BUCKETS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)


class Metrics(Collector):
    def __init__(self, context: Context) -> None:
        self._context, self._registry = context, CollectorRegistry()
        ProcessCollector(registry=self._registry)
        self._registry.register(self)
        self._seconds = Histogram(
            "lender_ops_request_seconds",
            "Time to answer",
            ["route", "status"],
            registry=self._registry,
            buckets=_BUCKETS,
        )
        self._labelled: dict[tuple[str, int], Histogram] = {}

    def observe(self, route: str, status: int, seconds: float) -> None:
        if (found := self._labelled.get((route, status))) is None:
            found = self._labelled[route, status] = self._seconds.labels(route, status)
        found.observe(seconds)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        status, workspace = self._context.status(), self._context.workspace
        with workspace.ledger.read() as view:
            position, claims = view.position, jobs.claims(view.connection)
        configured = schedule.names(workspace.logged_settings())
        nights = [each.finished_at or 0 for each in claims if each.name == NIGHT]
        failing = Counter(schedule.kind_of(c.name) for c in claims if schedule.has_failed(c) and c.name in configured)
        troubled = {each.plan for each in status.alerts}  # a breach stops its plan, which must stay in sight
        running = [
            p for p in status.plans if p.max_principal and (p.state in ("active", "paused") or p.name in troubled)
        ]
        yield _gauge("ledger_position", "The number of seals", {(): position})
        yield _gauge(
            "night_finished_timestamp_seconds",
            "When a scheduled night last ended",
            {(): max(nights, default=0) / SECOND},
        )
        kinds = dict.fromkeys(map(schedule.kind_of, configured))
        yield _gauge("jobs_failing", "Jobs that failed every try", {(each,): failing[each] for each in kinds}, "kind")
        alerts = Counter((each.kind, each.state) for each in status.alerts)
        yield _gauge("alerts", "Alerts that are not resolved", alerts, "kind", "state")
        for name, field in (("cap", "max_principal"), ("reserved", "reserved"), ("booked", "booked")):
            amounts = {(each.name,): getattr(each, field) for each in running}
            yield _gauge(f"plan_{name}", "Principal of a running plan, in currency units", amounts, "plan")


def _gauge(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"lender_ops_{name}", meaning, labels=labels)
    for which, value in values.items():
        gauge.add_metric(which, value)
    return gauge
