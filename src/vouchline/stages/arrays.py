"""Arrays, into messages and out again."""

from collections.abc import Mapping

import numpy as np

from vouchline.plugin.data import Arrays
from vouchline.v1 import voiceprint_pb2


def pack(arrays: Arrays, message: voiceprint_pb2.Arrays) -> None:
    message.Clear()
    for name, values in arrays.items():
        array, packed = np.asarray(values), message.arrays[name]
        if array.dtype.kind not in "biufcU":
            raise TypeError(f"array {name!r} holds {array.dtype}, not numbers or text")
        packed.dtype, packed.data = array.dtype.str, array.tobytes()
        packed.shape.extend(array.shape)


def unpack(message: voiceprint_pb2.Arrays) -> Arrays:
    """The arrays are read-only."""
    return {
        name: np.frombuffer(packed.data, packed.dtype).reshape(tuple(packed.shape))
        for name, packed in message.arrays.items()
    }


def unpack_all(messages: Mapping[str, voiceprint_pb2.Arrays]) -> dict[str, Arrays]:
    return {step: unpack(message) for step, message in messages.items()}
