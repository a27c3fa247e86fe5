"""The stages over RabbitMQ, and the voiceprint cache in Redis. They need the `mesh` extra."""

from importlib.util import find_spec

from vouchline.errors import missing_extra
from vouchline.settings import Settings
from vouchline.stages.seam import Seam
from vouchline.store import Store

if not (find_spec("pika") and find_spec("redis")):
    raise missing_extra("a broker or a cache", "mesh")


def open_seam(settings: Settings, store: Store) -> Seam:
    from vouchline.mesh.seam import OverRabbitMQ

    seam = OverRabbitMQ(settings, store)
    store.erasure.caches.append(seam.forget)
    return seam
