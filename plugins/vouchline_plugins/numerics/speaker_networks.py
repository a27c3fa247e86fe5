"""Running a speaker network on onnxruntime, over speech of any length."""

from collections.abc import Callable

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from vouchline.plugin import HOP_MS, Arrays, Floats, NotConfigured, Unscorable, giving_way, widen
from vouchline_plugins.numerics.embeddings import unit
from vouchline_plugins.numerics.viterbi import Indices

_PIECE_FRAMES = 500
"""Longer speech is embedded in pieces, which bounds the memory and keeps the time linear."""
_MIN_FRAMES = 20
_EDGE_FRAMES = 4


class SpeakerNetwork:
    """An ONNX model from `(1, frames, bands)` to `(1, dims)`, run on the caller's thread."""

    def __init__(self, background: Arrays, bands: int) -> None:
        if "onnx" not in background:
            raise NotConfigured("an embedding step needs an ONNX file as its model")
        array = background["onnx"]  # the session keeps its bytes, so give it no second copy
        model = array.base if isinstance(array.base, bytes) else array.tobytes()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        # Speech differs in length, so keeping buffers and plans costs memory and saves no time.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.log_severity_level = 4  # what goes wrong is raised, so need not be printed too
        try:
            self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors have no common base
            raise NotConfigured(f"the embedding model is not usable ONNX: {error}") from error
        inputs = self._session.get_inputs()
        shapes = [port.shape for port in inputs]
        if len(shapes) != 1 or shapes[0][2:] != [bands] or isinstance(shapes[0][1], int):
            raise NotConfigured(
                f"the embedding model must take one input shaped (batch, any frames, {bands}), "
                f"but takes {shapes}"
            )
        self._input = inputs[0].name
        self._outputs = [self._session.get_outputs()[-1].name]

    def embed(self, kept: Indices, bands_of: Callable[[Indices], Floats]) -> Arrays:
        """The unit `embedding`, the `seconds` behind it and, if there were several, the `pieces`.

        `kept` numbers the frames, and `bands_of` gives a piece of them as `(frames, bands)`.
        """
        if len(kept) < _MIN_FRAMES:
            raise Unscorable("there is too little speech for an embedding")
        seconds = np.array(len(kept) * HOP_MS / 1000)
        count = round(len(kept) / _PIECE_FRAMES)
        if count < 2:
            return {"embedding": self._run(bands_of(kept)), "seconds": seconds}
        pieces = np.array([self._run(bands_of(piece)) for piece in np.array_split(kept, count)])
        return {"embedding": unit(pieces.sum(axis=0)), "seconds": seconds, "pieces": pieces}

    def _run(self, bands: Floats) -> Floats:
        with giving_way():
            [embeddings] = self._session.run(self._outputs, {self._input: bands[None]})
        return unit(embeddings[0])


def with_edges(active: NDArray[np.bool_]) -> Indices:
    """The frames' numbers. Networks are trained with the edges of words left on."""
    return widen(active, _EDGE_FRAMES).nonzero()[0]
