"""Prometheus metrics. Every label comes from a fixed set, and none from a request."""

import collections
import time
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from whodid._core.receipt import Receipt
from whodid_api.committer import Commit
from whodid_api.logs import log

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.events = cache(self._counter("events", "Events that this node logged", "verdict", "reason").labels)
        self.duplicates = self._counter("duplicates", "Events that were already in the log")
        self.unlogged = self._counter("unlogged", "Events that were turned away unlogged", "code")
        self.failed_commits = self._counter("failed_commits", "Commits that failed, or may have", "code")
        self.alarms = self._counter("alarms", "Signs of tampering, a rollback or a fork", "code")
        self.notices = self._counter("webhook_notices", "Alerts and alarms for webhooks", "outcome")
        self.size = self.gauge("log_size", "Entries in the newest checkpoint that this node signed")
        self.witness_entries = self.gauge("witness_lag_entries", "Entries that a witness has not cosigned", "witness")
        self.witness_seconds = self.gauge("witness_lag_seconds", "The age of the oldest of them", "witness")
        self.commit_seconds = self._histogram("commit_seconds", "Taking the lock, deciding, writing and syncing")
        self.request_seconds = cache(self._histogram("request_seconds", "HTTP requests", "route", "status").labels)

    def gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, "whodid", registry=self.registry)

    def committed(self, commit: Commit) -> None:
        """Counts one commit. Each metric is touched once for each kind of result, and not for each event."""
        results, checkpoint, seconds = commit
        self.size.set(checkpoint.size)
        if results:
            self.commit_seconds.observe(seconds)
        kinds = collections.Counter(
            [(one.duplicate, one.verdict, one.reason) if isinstance(one, Receipt) else one.code for one in results]
        )
        for kind, count in kinds.items():
            if isinstance(kind, str):
                self.unlogged.labels(kind).inc(count)
            elif kind[0]:
                self.duplicates.inc(count)
            else:
                self.events(kind[1], kind[2] or "").inc(count)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, "whodid", registry=self.registry)

    def _histogram(self, name: str, meaning: str, *labels: str) -> Histogram:
        return Histogram(name, meaning, labels, "whodid", registry=self.registry, buckets=_SECONDS)


class Measured:
    """Middleware that times each request, under its route's template rather than its path."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        finally:
            service, seconds = scope["state"]["service"], time.perf_counter() - began
            route = getattr(scope.get("route"), "path", "other")
            service.metrics.request_seconds(route, status).observe(seconds)
            if service.settings.log_requests:
                peer = (scope["client"] or [None])[0]
                log("request", method=scope["method"], route=route, status=status, seconds=round(seconds, 6), peer=peer)
