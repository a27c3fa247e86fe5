"""Starts the gateway's listeners, and stops them in good order."""

import asyncio
import logging
import resource
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from vouchline import Verifier
from vouchline.errors import AlreadyExists, VouchlineError
from vouchline.roles import Role
from vouchline.settings import Settings
from vouchline_services.gateway import call_service, verifier_service
from vouchline_services.gateway.addresses import Addresses
from vouchline_services.gateway.listeners import listen_for_switches
from vouchline_services.gateway.switchboard import Switchboard
from vouchline_services.serving.grpc_server import GRACE_SECONDS, GrpcServer
from vouchline_services.serving.guard import Guard
from vouchline_services.serving.lifetime import stop_signal
from vouchline_services.serving.memory import settle
from vouchline_services.serving.warm_up import wait_for_store

log = logging.getLogger(__name__)

HOUSEKEEPING_SECONDS = 3600
OPEN_FILES = 10_000


async def run_gateway(verifier: Verifier, wanted: Addresses) -> None:
    stop = stop_signal()
    if not await wait_for_store(verifier.desk.store, stop):
        return
    verifier.desk.pipeline.seam.connect()
    settle()
    _leave_local_token(verifier)
    _allow_many_sockets()
    async with open_gateway(verifier, wanted) as bound:
        _announce(bound, verifier.desk.settings)
        await stop.wait()


@asynccontextmanager
async def open_gateway(verifier: Verifier, wanted: Addresses) -> AsyncIterator[Addresses]:
    """Yields the addresses, with the ports that were picked."""
    desk = verifier.desk
    async with AsyncExitStack() as running:
        guard = Guard(desk.store.tokens, desk.settings)
        running.callback(guard.close)
        server, switchboard = GrpcServer(guard, desk.settings), Switchboard(verifier, guard)
        server.add(
            verifier_service.SERVICE,
            verifier_service.VerifierService(verifier),
            verifier_service.ACCESS,
        )
        server.add(call_service.SERVICE, call_service.CallService(switchboard), call_service.ACCESS)
        address = await server.start(wanted.grpc)
        try:
            bound = await listen_for_switches(switchboard, wanted, running)
            running.callback(asyncio.create_task(_keep_house(verifier, guard)).cancel)
            yield bound._replace(grpc=address)
        finally:
            # Calls end a little before gRPC does, so that each still gets its verdict.
            await asyncio.gather(server.stop(), switchboard.close(GRACE_SECONDS - 2))


def _allow_many_sockets() -> None:
    """The usual soft limit of 1,024 files is too few for a thousand calls."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _announce(bound: Addresses, settings: Settings) -> None:
    """Scripts wait for the line about gRPC, so it comes last."""
    token = f"the token in {file}" if (file := settings.local_token_file) else "a token"
    page = f"{'https' if settings.tls_cert else 'http'}://{bound.http}/"
    print(f"The page is at {page} (sign in with any name, and {token} as the password)")
    print(f"Listening for AudioSocket on {bound.audiosocket}")
    print(f"Listening for HTTP on {bound.http}")
    print(f"Listening for gRPC on {bound.grpc}", flush=True)


def _leave_local_token(verifier: Verifier) -> None:
    """On an embedded store's first start only, so that revoking it lasts."""
    desk = verifier.desk
    file = desk.settings.local_token_file
    if file and not any(token.name == "local" for token in desk.store.tokens.all()):
        with suppress(AlreadyExists), desk.change("token_create", reason="local"):
            token = desk.store.tokens.create("local", Role.ADMIN)
            file.touch(mode=0o600)
            file.write_text(token + "\n")


async def _keep_house(verifier: Verifier, guard: Guard) -> None:
    while True:
        try:
            if expired := await guard.run("slow", verifier.expire):
                log.info("erased %d idle speakers", expired)
        except VouchlineError as error:
            log.warning("housekeeping failed: %s", error)
        await asyncio.sleep(HOUSEKEEPING_SECONDS)
