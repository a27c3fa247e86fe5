"""The training loop: seeded, resumable, and the same on a CPU or a GPU."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from vouchline.errors import InvalidInput
from vouchline.progress import Progress
from vouchline.training.crops import Crops
from vouchline.training.network import MarginLoss, Network
from vouchline.training.optimisers import descend, has_bfloat16, optimisers
from vouchline.training.schedule import Schedule

_CHECKPOINT_STEPS = 250
_CROPS_FOR_A_CENTRE = 3


def new_network(schedule: Schedule) -> Network:
    torch.manual_seed(schedule.seed)
    return Network()


def train_network(
    network: Network,
    crops: Crops,
    schedule: Schedule,
    checkpoint: Path,
    progress: Progress,
    device: str = "cpu",
) -> Network:
    """Train `network`, or go on from `checkpoint`. Returns the running average of its weights."""
    torch.manual_seed(schedule.seed)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    loss_of = MarginLoss(crops.classes).to(device)
    memory = 1 - max(0.005, min(1, 20 / schedule.steps))
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(memory), use_buffers=True)
    muon, adam = optimisers(network)
    adam.add_param_group({"params": loss_of.parameters(), "weight_decay": 0.05})
    parts: dict[str, Any] = {
        "network": network,
        "loss": loss_of,
        "average": average,
        "muon": muon,
        "adam": adam,
    }
    run = {**asdict(schedule), "corpus": crops.fingerprint}
    done = _resume(checkpoint, run, parts) if checkpoint.exists() else 0
    if not (done or schedule.from_scratch):
        loss_of.centres.data.copy_(_centres(network, crops, schedule, device))

    for step in progress(range(done, schedule.steps), "Training the network"):
        stage = schedule.at(step)
        rng = np.random.default_rng([schedule.seed, step])
        bands, labels = crops.batch(schedule.batch, stage.frames, rng, stage.moody)
        with _half_precision(device):
            embeddings = network(torch.from_numpy(bands).to(device))
            loss = loss_of(embeddings, torch.from_numpy(labels).to(device), stage.margin)
        loss.backward()
        descend((muon, adam), stage.learning_rate)
        average.update_parameters(network)
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == schedule.steps:
            state = {name: part.state_dict() for name, part in parts.items()}
            torch.save({"run": run, "done": step + 1, **state}, checkpoint.with_suffix(".part"))
            checkpoint.with_suffix(".part").replace(checkpoint)
    network.load_state_dict(average.module.state_dict())
    return network


def _half_precision(device: str) -> torch.autocast:
    return torch.autocast(device, torch.bfloat16, enabled=has_bfloat16(device))


@torch.no_grad()
def _centres(network: Network, crops: Crops, schedule: Schedule, device: str) -> Tensor:
    """Where a trained network puts each class. Random centres would pull it apart at first."""
    rng = np.random.default_rng([schedule.seed, schedule.steps])
    labels = np.arange(crops.classes).repeat(_CROPS_FOR_A_CENTRE)
    network.eval()
    with _half_precision(device):
        embeddings = [
            network(torch.from_numpy(crops.of_classes(some, 240, rng)).to(device)).float()
            for some in np.array_split(labels, 1 + len(labels) // schedule.batch)
        ]
    network.train()
    return normalize(normalize(torch.cat(embeddings)).unflatten(0, (crops.classes, -1)).mean(1))


def _resume(checkpoint: Path, run: dict[str, Any], parts: dict[str, Any]) -> int:
    """Restore the parts, and return the number of steps that they have had."""
    saved = torch.load(checkpoint, "cpu", weights_only=True)
    if saved.get("run") != run:
        raise InvalidInput(
            f"{checkpoint} is from a run with other audio or settings: delete it to start afresh"
        )
    for name, part in parts.items():
        part.load_state_dict(saved[name])
    return saved["done"]
