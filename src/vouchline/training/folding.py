"""Rewrites the exported network's first layer into a form that gives the same numbers sooner.

onnxruntime's quick 8-bit convolution needs input channels in fours, and the first layer has one.
So four neighbouring bands become the channels, and each step works out two of the old columns.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from vouchline.audio.bands import NETWORK_BANDS

_WEIGHTS, _PER_FILTER = 3, (4, 5, 8)  # QLinearConv's inputs; the others are scale, zero and bias
_TO_CHANNELS_FIRST, _TO_CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)


def fold_first_layer(model: onnx.ModelProto) -> None:
    """In place. The layer is 5 by 5, with a stride of 2."""
    graph = model.graph
    at, layer = next(each for each in enumerate(graph.node) if each[1].op_type == "QLinearConv")
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    old = {n: numpy_helper.to_array(tensors[layer.input[n]]) for n in (_WEIGHTS, *_PER_FILTER)}
    kernels = old.pop(_WEIGHTS)[:, 0]
    # Over three groups of four bands, the two columns start at the third band and at the fifth.
    wide = np.concatenate([np.pad(kernels, [(0, 0), (0, 0), (n, 7 - n)]) for n in (2, 4)])
    new = {n: np.tile(values, 2) for n, values in old.items()}
    new[_WEIGHTS] = wide.reshape(-1, 5, 3, 4).transpose(_TO_CHANNELS_FIRST)
    for n, values in new.items():
        tensors[layer.input[n]].CopyFrom(numpy_helper.from_array(values, layer.input[n]))

    shapes = {"fours": (NETWORK_BANDS // 4, 4), "columns": (NETWORK_BANDS // 2, len(kernels))}
    graph.initializer.extend(
        numpy_helper.from_array(np.array([1, -1, *shape], np.int64), name)
        for name, shape in shapes.items()
    )
    inputs = ["folded", *layer.input[1:]]
    nodes = [
        helper.make_node("Reshape", [layer.input[0], "fours"], ["grouped"]),
        helper.make_node("Transpose", ["grouped"], ["folded"], perm=_TO_CHANNELS_FIRST),
        helper.make_node("QLinearConv", inputs, ["pairs"], strides=[2, 1], pads=[2, 1, 2, 1]),
        helper.make_node("Transpose", ["pairs"], ["paired"], perm=_TO_CHANNELS_LAST),
        helper.make_node("Reshape", ["paired", "columns"], ["unfolded"]),
        helper.make_node("Transpose", ["unfolded"], layer.output, perm=_TO_CHANNELS_FIRST),
    ]
    del graph.node[at]
    for offset, node in enumerate(nodes):
        graph.node.insert(at + offset, node)
