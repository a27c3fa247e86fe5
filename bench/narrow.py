"""Halve the inside of a trained network's residual blocks, and teach it to answer as it did.

    python bench/narrow.py FOLDER MANIFEST --noise NOISE --out NARROW

FOLDER is what `vouchline train --from-scratch` wrote. The narrow network keeps its whitening.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch.nn.functional import normalize, unfold

from vouchline.training.corpus import read_corpus, read_noises
from vouchline.training.crops import Crops
from vouchline.training.export import export_onnx, load_weights, save_weights
from vouchline.training.network import BLOCKS, Network
from vouchline.training.optimisers import descend, optimisers

BATCH, FRAMES = 64, 160
SHIFTS = 4  # the network's stride in time: where a crop starts within it should not matter
SAMPLE = 512  # crops, for the statistics of a layer's inputs
LEARNING_RATE = 0.001
WARM_UP_STEPS = 10


def lessons(teacher, crops, count):
    """Augmented crops, and the teacher's embedding of each, averaged over two shifts."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(teacher, options)
    for number in range(count // BATCH):
        batch, _ = crops.batch(BATCH, FRAMES + SHIFTS, np.random.default_rng(number), moody=True)
        for bands in batch:
            both = [session.run(None, {"bands": bands[None, n : n + FRAMES]})[0] for n in (1, 3)]
            yield bands.astype(np.float16), np.mean(both, axis=(0, 1))


@torch.no_grad()
def halved(network, block, batches):
    """A copy without the half of the block's channels that the other half can best stand in for."""
    second, norm = network.get_submodule(f"{block}.branch.1")
    mean, scatter = _input_moments(network, second, batches)
    scales = (norm.weight / norm.running_var.sqrt()).double()[:, None]
    before = second.weight.flatten(1).double()
    after, kept = _fewer_channels(before * scales, scatter, second.in_channels)
    after /= scales

    state = network.state_dict()
    for name, tensor in state.items():
        if name.startswith(f"{block}.branch.0.") and tensor.ndim:
            state[name] = tensor[kept]
    state[f"{block}.branch.1.0.weight"] = after.reshape(second.weight.shape)[:, kept]
    state[f"{block}.branch.1.1.running_mean"] = norm.running_mean + (after - before) @ mean
    narrow = Network([len(state[f"{each}.branch.0.0.weight"]) for each in BLOCKS])
    narrow.load_state_dict(state)
    return narrow.eval()


def _input_moments(network, layer, batches):
    """Of the patches that a convolution reads."""
    patches = []
    with layer.register_forward_pre_hook(lambda _, inputs: patches.append(inputs[0])):
        for batch in batches:
            network(batch)
    total, products, count = 0, 0, 0
    for maps in patches:
        rows = unfold(maps, layer.kernel_size, padding=layer.padding).transpose(1, 2).flatten(0, 1)
        total, count = total + rows.sum(0).double(), count + len(rows)
        products = products + (rows.T @ rows).double()
    return total / count, products - torch.outer(total, total) / count


def _fewer_channels(weights, scatter, channels):
    """Optimal brain surgeon (Hassibi and Stork, 1992), a channel at a time, down to half."""
    inverse = torch.linalg.inv(scatter + 1e-4 * scatter.diag().mean() * torch.eye(len(scatter)))
    columns = dict(enumerate(torch.arange(len(scatter)).chunk(channels)))

    def harm(channel):
        own = columns[channel]
        return (weights[:, own] @ inverse[own][:, own].inverse() * weights[:, own]).sum()

    while 2 * len(columns) > channels:
        own = columns.pop(min(columns, key=harm))
        stand_ins = torch.linalg.solve(inverse[own][:, own], inverse[own])
        weights = weights - weights[:, own] @ stand_ins
        inverse = inverse - inverse[:, own] @ stand_ins
    return weights, list(columns)


def distil(network, bands, embeddings, whitening, steps):
    """Towards the teacher's whitened embeddings, which are what a cosine compares."""
    centre, matrix = (torch.from_numpy(whitening[name]).float() for name in ("centre", "whitening"))

    def whitened(raw):
        return normalize((normalize(raw) - centre) @ matrix)

    targets, rng = whitened(embeddings), np.random.default_rng(0)
    # The normalisations keep their statistics, as a batch's own would blur the targets.
    each = optimisers(network.to(memory_format=torch.channels_last).eval())
    for step in range(steps):
        rows, start = rng.integers(len(bands), size=BATCH), rng.integers(SHIFTS + 1)
        answers = whitened(network(bands[rows, start : start + FRAMES].float()))
        agreement = (answers * targets[rows]).sum(1).mean()
        (-agreement).backward()
        descend(each, LEARNING_RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps))
        if step % 100 == 0:
            print(f"step {step}: cosine with the teacher {agreement.item():.3f}", flush=True)


@torch.no_grad()
def restate_statistics(network, batch):
    """Give each normalisation its inputs' true mean and variance, and leave its outputs alone.

    Fine-tuning normalises by each batch, and would otherwise start from another network.
    """

    def restate(norm, inputs):
        variance, mean = torch.var_mean(inputs[0].transpose(0, 1).flatten(1), 1)
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        norm.bias += scale * (mean - norm.running_mean)
        norm.weight.copy_(scale * (variance + norm.eps).sqrt())
        norm.running_mean, norm.running_var = mean, variance

    with ExitStack() as hooks:
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                hooks.enter_context(module.register_forward_pre_hook(restate))
        network(batch)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("--noise", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--crops", type=int, default=48_000)
    parser.add_argument("--steps", type=int, default=3000)
    given = parser.parse_args()

    given.out.mkdir(parents=True, exist_ok=True)
    crops = Crops(read_corpus(given.manifest), read_noises(given.noise))
    columns = zip(*lessons(given.folder / "embedding.onnx", crops, given.crops), strict=True)
    bands, embeddings = (torch.from_numpy(np.stack(column)) for column in columns)
    network = load_weights(given.folder / "embedding-weights.npz").eval()
    sample = bands[:SAMPLE].float()
    for block in BLOCKS:
        network = halved(network, block, sample.split(BATCH))
    whitening = np.load(given.folder / "embedding-whitening.npz")
    distil(network, bands, embeddings, whitening, given.steps)
    restate_statistics(network, sample)
    save_weights(network, given.out / "embedding-weights.npz")
    export_onnx(network, crops, given.out / "embedding.onnx")


if __name__ == "__main__":
    main()
