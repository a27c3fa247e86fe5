"""Voiceprints in Redis, in front of the store. It holds them sealed, and never their keys."""

import logging
import time
from typing import cast

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from vouchline.errors import NotConfigured, VouchlineError
from vouchline.inputs.urls import parsing_url
from vouchline.metrics import CACHE_LOOKUPS
from vouchline.rpc import check_plaintext
from vouchline.settings import Settings
from vouchline.stages import catalog
from vouchline.store import Store
from vouchline.store.voiceprints import SUPERSEDED_SECONDS, Voiceprints
from vouchline.v1.voiceprint_pb2 import Voiceprint, VoiceprintRef

log = logging.getLogger(__name__)

# No longer, or a revision could outlive its row, and so be missed by an erasure.
KEEP_SECONDS = SUPERSEDED_SECONDS
TIMEOUT_SECONDS = 0.25
PURGE_TIMEOUT_SECONDS = 2
REST_SECONDS = 5  # how long Redis is passed over after a failure


def open_cache(settings: Settings, store: Store) -> catalog.Voiceprints:
    """The store's voiceprints, through Redis if one is set. From now on, erasure purges it."""
    if not settings.cache:
        return store.voiceprints
    cache = SharedCache(settings, store.voiceprints)
    store.erasure.caches.append(cache.forget)
    return cache


class SharedCache:
    def __init__(self, settings: Settings, voiceprints: Voiceprints) -> None:
        self._redis = cache_client(settings, TIMEOUT_SECONDS)
        self._patient = cache_client(settings, PURGE_TIMEOUT_SECONDS)
        self._voiceprints = voiceprints
        self._resting_until = 0.0

    def load(self, ref: VoiceprintRef) -> Voiceprint:
        if time.monotonic() < self._resting_until:
            CACHE_LOOKUPS.labels("redis", "skipped").inc()
            return self._voiceprints.load(ref)
        try:
            return self._cached(ref) or self._fill(ref)
        except redis.RedisError as error:
            self._resting_until = time.monotonic() + REST_SECONDS
            CACHE_LOOKUPS.labels("redis", "error").inc()
            log.warning("the cache is unavailable, so the store stands in: %s", error)
            return self._voiceprints.load(ref)

    def forget(self, voiceprint_ids: list[str]) -> None:
        try:
            if voiceprint_ids:
                self._patient.delete(*map(_key, voiceprint_ids))
        except redis.RedisError as error:
            log.warning(
                "the cache was not purged (%s): its copies have lost their key, and expire "
                "within %d seconds",
                error,
                KEEP_SECONDS,
            )

    def _cached(self, ref: VoiceprintRef) -> Voiceprint | None:
        sealed = cast(bytes | None, self._redis.get(_key(ref.id)))
        try:
            found = self._voiceprints.unseal(ref, sealed) if sealed else None
        except NotConfigured:
            found = None  # damaged: the store's copy replaces it
        CACHE_LOOKUPS.labels("redis", "hit" if found else "miss").inc()
        return found

    def _fill(self, ref: VoiceprintRef) -> Voiceprint:
        sealed = self._voiceprints.sealed(ref.id)
        try:
            self._redis.set(_key(ref.id), sealed, ex=KEEP_SECONDS)
        finally:
            self._withdraw_if_erased(ref.id)
        return self._voiceprints.unseal(ref, sealed)

    def _withdraw_if_erased(self, voiceprint_id: str) -> None:
        """An erasure between reading the store and filling the cache found nothing to purge."""
        try:
            self._voiceprints.check_kept(voiceprint_id)
        except VouchlineError:
            self.forget([voiceprint_id])
            raise


def _key(voiceprint_id: str) -> str:
    return f"vouchline:voiceprint:{voiceprint_id}"


def cache_client(settings: Settings, timeout: float) -> redis.Redis:
    url = settings.cache or ""
    with parsing_url("the cache", url, ("redis", "rediss")):
        client = redis.Redis.from_url(
            url,
            socket_timeout=timeout,
            socket_connect_timeout=timeout,
            retry=Retry(NoBackoff(), 0),
            **({"ssl_check_hostname": True} if url.startswith("rediss") else {}),
        )
        pool = client.connection_pool
        pool.connection_class(**pool.connection_kwargs)  # refuses unknown options; does not connect
    options = pool.connection_kwargs
    if not options.get("ssl_check_hostname") or options.get("ssl_cert_reqs") == "none":
        check_plaintext("the cache", options.get("host", "localhost"), settings)
    return client
