"""What each process counts for Prometheus. A speaker id is never a label."""

from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

REGISTRY = CollectorRegistry()

LATENCY_BUCKETS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30)

STAGE_SECONDS = Histogram(
    "vouchline_stage_seconds",
    "Time spent working in a stage",
    ["stage", "task"],
    buckets=LATENCY_BUCKETS,
    registry=REGISTRY,
)
DECISIONS = Counter("vouchline_decisions", "Decisions", ["decision", "reason"], registry=REGISTRY)
SCORES = Histogram(
    "vouchline_score",
    "Log likelihood ratios",
    ["system"],
    buckets=(-20, -10, -6, -4, -2, 0, 2, 4, 6, 10, 20),
    registry=REGISTRY,
)
CACHE_LOOKUPS = Counter(
    "vouchline_cache_lookups", "Voiceprint look-ups", ["cache", "outcome"], registry=REGISTRY
)
QUEUE_WAIT_SECONDS = Histogram(
    "vouchline_queue_wait_seconds",
    "Time from a job's being queued until a worker starts on it",
    ["stage", "lane"],
    buckets=LATENCY_BUCKETS,
    registry=REGISTRY,
)
ROUND_TRIP_SECONDS = Histogram(
    "vouchline_round_trip_seconds",
    "Time from a gateway's sending a job until it has the last stage's answer",
    ["task"],
    buckets=LATENCY_BUCKETS,
    registry=REGISTRY,
)
MESH_FAILURES = Counter(
    "vouchline_mesh_failures",
    "Jobs that no worker answered",
    ["reason"],
    registry=REGISTRY,
)
SPOILT_MESSAGES = Counter(
    "vouchline_spoilt_messages", "Messages that a worker did not run", ["why"], registry=REGISTRY
)
BROKER_CONNECTED = Gauge(
    "vouchline_broker_connected", "1 while the broker is reachable", ["lane"], registry=REGISTRY
)


@cache
def series(metric: Counter | Histogram, *labels: str) -> Any:
    """`metric.labels`, which costs more than the counting does, for what every call counts."""
    return metric.labels(*labels)
