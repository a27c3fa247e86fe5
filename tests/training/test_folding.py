import numpy as np
import onnxruntime
import pytest

from vouchline.audio.bands import NETWORK_BANDS

onnx = pytest.importorskip("onnx")


def first_layer(rng, filters=32):
    constants = {
        "input_scale": np.float32(0.05),
        "input_zero": np.uint8(117),
        "weights": rng.integers(-64, 64, (filters, 1, 5, 5), np.int8),
        "weight_scales": rng.uniform(0.002, 0.01, filters).astype(np.float32),
        "weight_zeros": np.zeros(filters, np.int8),
        "output_scale": np.float32(0.1),
        "output_zero": np.uint8(128),
        "biases": rng.integers(-999, 999, filters, np.int32),
    }
    helper, bytes_ = onnx.helper, onnx.TensorProto.UINT8
    graph = helper.make_graph(
        [
            helper.make_node(
                "QLinearConv", ["in", *constants], ["out"], strides=[2, 2], pads=[2] * 4
            )
        ],
        "layer",
        [helper.make_tensor_value_info("in", bytes_, [1, 1, "frames", NETWORK_BANDS])],
        [helper.make_tensor_value_info("out", bytes_, None)],
        [onnx.numpy_helper.from_array(np.array(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def run(model, bands):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"in": bands})[0]


@pytest.mark.parametrize("frames", [20, 21, 263])
def test_the_folded_layer_gives_the_same_numbers(frames):
    from vouchline.training.folding import fold_first_layer

    rng = np.random.default_rng(frames)
    model, bands = first_layer(rng), rng.integers(0, 256, (1, 1, frames, NETWORK_BANDS), np.uint8)
    before = run(model, bands)
    fold_first_layer(model)
    assert len(np.unique(before)) > 100
    np.testing.assert_array_equal(run(model, bands), before, strict=True)
