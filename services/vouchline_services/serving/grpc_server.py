"""A gRPC server on which every method but the health check is behind the guard."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import aclosing
from dataclasses import dataclass
from itertools import islice
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from vouchline import rpc
from vouchline.errors import DeadlineExceeded, InvalidInput, NotConfigured, VouchlineError
from vouchline.roles import Actor, Role
from vouchline.settings import Settings
from vouchline_services.serving.guard import Guard
from vouchline_services.serving.messages import parse_request

log = logging.getLogger(__name__)

IDLE_SECONDS = 30  # for a stream's next message, or a request's only one
GRACE_SECONDS = 10
RESPONSES_PER_HOP = 200
MAX_ERROR_BYTES = 2000  # a client drops a status that, once escaped, is over 8 KiB

OPTIONS = [
    *rpc.CHANNEL_OPTIONS,
    ("grpc.so_reuseport", 0),  # or a second server would silently share the port
    ("grpc.compression_enabled_algorithms_bitset", 1),  # none: gzip unpacks past any size limit
    ("grpc.server_handshake_timeout_ms", IDLE_SECONDS * 1000),
    ("grpc.max_connection_idle_ms", 15 * 60 * 1000),
]

Context = grpc.aio.ServicerContext[Any, Any]


@dataclass(frozen=True)
class Call:
    actor: Actor
    seconds_left: float | None


@dataclass(frozen=True)
class Access:
    role: Role = Role.ADMIN
    lane: str = "slow"


class GrpcServer:
    """Create it inside the event loop."""

    def __init__(self, guard: Guard, settings: Settings) -> None:
        self._guard = guard
        self._settings = settings
        self._names = [health.SERVICE_NAME, reflection.SERVICE_NAME]
        self._server = grpc.aio.server(options=OPTIONS)
        self._health = health.aio.HealthServicer()
        self._server.add_generic_rpc_handlers([_open_health_checks(self._health)])

    def add(
        self, service: ServiceDescriptor, servicer: object, access: Mapping[str, Access]
    ) -> None:
        """A method that `access` does not list is for admins.

        One that takes a single request is a blocking function or generator of the request and
        the `Call`. One that takes a stream is an asynchronous generator of that and the `Call`.
        """
        handlers = {
            method.name: self._handler(
                method, getattr(servicer, method.name), access.get(method.name, Access())
            )
            for method in service.methods
        }
        generic = grpc.method_handlers_generic_handler(service.full_name, handlers)
        self._server.add_generic_rpc_handlers([generic])
        self._names.append(service.full_name)

    async def start(self, address: str) -> str:
        """Returns the address, with the port that was picked if it was 0."""
        self.add(
            reflection_pb2.DESCRIPTOR.services_by_name["ServerReflection"],
            reflection.aio.ReflectionServicer(self._names),
            {"ServerReflectionInfo": Access(Role.SWITCH, "stream")},
        )
        try:
            if credentials := self._credentials(address):
                port = self._server.add_secure_port(address, credentials)
            else:
                port = self._server.add_insecure_port(address)
        except RuntimeError as error:
            raise NotConfigured(f"cannot listen on {address}: is it in use?") from error
        await self._server.start()
        await self.set_healthy(True)
        return f"{address.rpartition(':')[0]}:{port}"

    async def set_healthy(self, healthy: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        for name in ("", *self._names):
            await self._health.set(name, statuses.SERVING if healthy else statuses.NOT_SERVING)

    async def stop(self) -> None:
        await self._health.enter_graceful_shutdown()
        await self._server.stop(GRACE_SECONDS)

    def _credentials(self, address: str) -> grpc.ServerCredentials | None:
        settings = self._settings
        if not rpc.server_tls(settings, address):
            return None
        key, cert, ca = map(rpc.read_pem, (settings.tls_key, settings.tls_cert, settings.tls_ca))
        assert key
        assert cert
        return grpc.ssl_server_credentials([(key, cert)], ca, require_client_auth=bool(ca))

    def _handler(self, method: MethodDescriptor, work: Callable[..., Any], access: Access) -> Any:
        """Every request is taken as a stream, so no message is read before the token is."""
        guard, request_type = self._guard, GetMessageClass(method.input_type)

        async def respond(context: Context) -> bytes | None:
            token = str(dict(context.invocation_metadata() or ()).get("authorization", ""))
            call = Call(await guard.admit(token, access.role), context.time_remaining())
            with guard.place(access.lane):
                if method.client_streaming:
                    async with aclosing(work(_requests(context, request_type), call)) as responses:
                        async for response in responses:
                            await context.write(response.SerializeToString())
                            del response  # the next may be seconds away
                    return None
                if (request := await _next_request(context, request_type)) is None:
                    raise InvalidInput("the request is missing")
                answer = await guard.run(access.lane, work, request, call)
                if not method.server_streaming:
                    return answer.SerializeToString()
                while some := await guard.run(access.lane, _some, answer):
                    for response in some:
                        await context.write(response.SerializeToString())
                return None

        async def handle(_: object, context: Context) -> bytes | None:
            try:
                return await respond(context)
            except VouchlineError as error:
                code, metadata = rpc.status_of(error)
                details = str(error).encode(errors="replace")[:MAX_ERROR_BYTES]
                await context.abort(code, details.decode(errors="ignore"), metadata)
            except grpc.aio.BaseError:
                log.debug("%s: the client went away", method.name)
                context.set_code(grpc.StatusCode.CANCELLED)
                return None
            except Exception:
                log.exception("%s failed", method.name)
                await context.abort(grpc.StatusCode.INTERNAL, "the server's log has the cause")

        if method.client_streaming or method.server_streaming:
            return grpc.stream_stream_rpc_method_handler(handle)
        return grpc.stream_unary_rpc_method_handler(handle)  # one write for answer and status


def _open_health_checks(servicer: Any) -> grpc.GenericRpcHandler:
    """Not `List`, which the servicer lacks: it would let any stranger log a traceback."""
    codec = (
        health_pb2.HealthCheckRequest.FromString,
        health_pb2.HealthCheckResponse.SerializeToString,
    )
    handlers = {
        "Check": grpc.unary_unary_rpc_method_handler(servicer.Check, *codec),
        "Watch": grpc.unary_stream_rpc_method_handler(servicer.Watch, *codec),
    }
    return grpc.method_handlers_generic_handler(health.SERVICE_NAME, handlers)


async def _requests(context: Context, kind: type[Message]) -> AsyncIterator[Any]:
    while (request := await _next_request(context, kind)) is not None:
        yield request


async def _next_request(context: Context, kind: type[Message]) -> Message | None:
    try:
        async with asyncio.timeout(IDLE_SECONDS):
            data = await context.read()
    except TimeoutError as error:
        raise DeadlineExceeded(f"nothing arrived for {IDLE_SECONDS} seconds") from error
    return None if data is grpc.aio.EOF else parse_request(kind, data)


def _some(responses: Iterator[Message]) -> list[Message]:
    return list(islice(responses, RESPONSES_PER_HOP))
