"""Arrays, into messages and out again."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vouchline.plugin.data import Arrays
from vouchline.v1 import voiceprint_pb2


def frozen(arrays: Arrays) -> Arrays:
    """As they would come out of a message, so that a plugin sees the same with or without one."""
    views = {}
    for name, values in arrays.items():
        view = views[name] = np.asarray(values, order="C").view()
        if view.dtype.kind not in "biufcU":
            raise TypeError(f"array {name!r} holds {view.dtype}, not numbers or text")
        view.setflags(write=False)
    return views


def pack(arrays: Arrays, message: voiceprint_pb2.Arrays) -> None:
    message.Clear()
    for name, array in frozen(arrays).items():
        packed = message.arrays[name]
        packed.dtype, packed.data = array.dtype.str, array.tobytes()
        packed.shape.extend(array.shape)


def unpack(message: voiceprint_pb2.Arrays) -> Arrays:
    """The arrays are read-only."""
    packed = message.arrays
    return {name: _array(packed[name]) for name in packed}


def unpack_all(messages: Mapping[str, voiceprint_pb2.Arrays]) -> dict[str, Arrays]:
    return {step: unpack(messages[step]) for step in messages}


def _array(packed: voiceprint_pb2.Array) -> NDArray[Any]:
    return np.frombuffer(packed.data, packed.dtype).reshape(packed.shape[:])
