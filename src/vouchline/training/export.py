"""The trained network on disk: int8 ONNX to run, and half-precision weights to train further."""

import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
import torch
from onnxruntime import quantization

from vouchline.audio.bands import NETWORK_BANDS
from vouchline.audio.spectrum import Floats
from vouchline.errors import InvalidInput
from vouchline.training.crops import Crops
from vouchline.training.folding import fold_first_layer
from vouchline.training.network import BLOCKS, Network


def export_onnx(network: Network, crops: Crops, path: Path) -> None:
    """A batch of the crops sets the ranges of the 8-bit activations."""
    examples, _ = crops.batch(64, 240, np.random.default_rng(0))
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # the newer exporter needs onnxscript
        exact, rounded = Path(folder, "exact.onnx"), Path(folder, "rounded.onnx")
        torch.onnx.export(
            network.cpu().eval(),
            (torch.zeros(1, 200, NETWORK_BANDS),),
            exact,
            input_names=["bands"],
            output_names=["embedding"],
            dynamic_axes={"bands": {1: "frames"}},
            opset_version=17,
            dynamo=False,
        )
        quantization.quantize_static(
            exact,
            rounded,
            _Examples(examples),
            quant_format=quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv", "Relu", "Add", "MatMul"],
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 7-bit weights cannot overflow on processors without VNNI
            extra_options={"MatMulConstBOnly": True},  # pooling needs its precision
        )
        model = onnx.load(rounded)
    fold_first_layer(model)
    onnx.save(model, path)


def save_weights(network: Network, path: Path) -> None:
    """By name, in an .npz file."""
    weights = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous().numpy()
        for name, tensor in network.state_dict().items()
    }
    np.savez_compressed(path, allow_pickle=False, **weights)


def load_weights(path: Path) -> Network:
    try:
        with np.load(path, allow_pickle=False) as weights:
            network = Network([len(weights[f"{block}.branch.0.0.weight"]) for block in BLOCKS])
            network.load_state_dict({name: torch.from_numpy(weights[name]) for name in weights})
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InvalidInput(f"{path} does not hold weights of the embedding network") from error
    return network


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Iterable[Floats]) -> None:
        self._feeds = ({"bands": bands[None]} for bands in examples)

    def get_next(self) -> dict[str, Floats] | None:
        return next(self._feeds, None)
