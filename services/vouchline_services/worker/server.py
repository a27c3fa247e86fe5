"""Starts a worker, and on SIGTERM lets it finish the jobs in hand."""

import asyncio
import logging
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress

from vouchline.mesh.consumer import Consumer
from vouchline.mesh.link import broker_parameters
from vouchline.mesh.routes import Lane
from vouchline.mesh.wire import Wire
from vouchline.mesh.worker import Worker
from vouchline.settings import Settings
from vouchline.store import Store
from vouchline_services.serving.grpc_server import GrpcServer
from vouchline_services.serving.guard import Guard
from vouchline_services.serving.lifetime import stop_signal
from vouchline_services.serving.memory import settle
from vouchline_services.serving.warm_up import wait_for_store
from vouchline_services.worker.stage_service import add_stage_service

log = logging.getLogger(__name__)

HEALTH_SECONDS = 1
# How long an enrolment's thread may keep the interpreter from a live call's. Python's own is 5 ms.
SWITCH_SECONDS = 0.0005


async def run_worker(
    worker: Worker, lanes: Sequence[Lane], listen: str, settings: Settings, store: Store
) -> None:
    parameters, stop = broker_parameters(settings), stop_signal()
    if not await wait_for_store(store, stop):
        return
    wire, routes = Wire(store.keys), worker.routes_in_use()
    for route in routes:
        worker.prepare(route)
    settle()
    sys.setswitchinterval(SWITCH_SECONDS)
    async with AsyncExitStack() as running:
        guard = Guard(store.tokens, settings)
        running.callback(guard.close)
        server = GrpcServer(guard, settings)
        add_stage_service(server, worker, settings)
        address = await server.start(listen)
        running.push_async_callback(server.stop)
        consumers = [Consumer(parameters, wire, lane, worker) for lane in lanes]
        for consumer in consumers:
            for route in routes:
                consumer.join(route)
            consumer.start()
            running.callback(consumer.close)
            await asyncio.to_thread(consumer.settled.wait)
        print(f"Listening for gRPC on {address}", flush=True)
        while not stop.is_set():
            await server.set_healthy(all(consumer.ready for consumer in consumers))
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), HEALTH_SECONDS)
        await server.set_healthy(False)
        await _drain(consumers, settings.enroll_timeout_seconds)


async def _drain(consumers: Sequence[Consumer], seconds: float) -> None:
    for consumer in consumers:
        consumer.soon(consumer.drain)
    waits = [asyncio.to_thread(consumer.drained.wait, seconds) for consumer in consumers]
    if not all(await asyncio.gather(*waits)):
        log.warning("stopping with a job unfinished after %g seconds", seconds)
