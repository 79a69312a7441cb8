"""Gradient descent on one network."""

from collections.abc import Mapping

import torch

from atia_core.errors import InputError
from atia_labeler.training.loss import Batch, TolerantLoss
from atia_labeler.training.mosaic import Canvas, Mosaics
from atia_labeler.training.network import Network
from atia_labeler.training.precision import DEVICE, fastest_precision
from atia_labeler.training.rehearsal import Rehearsal

FRESH_RATE, TUNING_RATE, KEEPING_RATE = 0.003, 0.0015, 0.0005
NEW_CLASS_HASTE = 20.0  # A new class's scores have far to go, and the rest of the network must not.
WEIGHT_DECAY = 0.02
WARM_UP = 0.05  # Of the run.
MOST_GRADIENT = 10.0
SETTLING_BATCHES = 8


class Fitter:
    """With `guided`, the network's teacher answers for whatever the labels leave open."""

    def __init__(self, network: Network, class_weights: Mapping[str, float], *, guided: bool) -> None:
        self.rehearsal: Rehearsal | None = None
        self._module = module = network.module.to(DEVICE, memory_format=torch.channels_last)
        absent, weights = torch.ones(len(network.names), dtype=torch.bool), torch.ones(len(network.names))
        for name, channel in network.channels.items():
            absent[channel], weights[channel] = False, class_weights.get(name, 1)
        self._loss = TolerantLoss(module, absent.to(DEVICE), weights.to(DEVICE))
        self._teacher = network.teacher if guided else None
        if self._teacher:
            self._teacher.to(DEVICE, memory_format=torch.channels_last).requires_grad_(False)
            self._teacher.model[
                -1
            ].training = True  # The head then gives its raw output, as the student's does.
        self._rate = TUNING_RATE if network.teacher else FRESH_RATE
        new = set(network.newcomers)
        learnt = [it for it in module.parameters() if it.requires_grad and it not in new]
        groups = [
            {"params": [it for it in learnt if it.ndim > 1], "weight_decay": WEIGHT_DECAY, "haste": 1},
            {"params": [it for it in learnt if it.ndim == 1], "weight_decay": 0.0, "haste": 1},
            {"params": network.newcomers, "weight_decay": 0.0, "haste": NEW_CLASS_HASTE},
        ]
        self._optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)

    def step(self, canvases: list[Canvas], progress: float) -> None:
        """`progress` runs from 0 to 1, and sets the learning rate."""
        module, batch = self._module, Batch.of(canvases, DEVICE)
        # One place's statistics would displace those on which the teacher's other classes depend.
        module.train(not self._teacher).model[-1].training = True
        with fastest_precision():
            predictions = module(batch.images)
            with torch.no_grad():
                taught = self._teacher and self._teacher(batch.images)
        loss = self._loss(predictions, batch, taught)
        if self.rehearsal:
            loss = loss + self.rehearsal.loss(module)
        if not loss.isfinite():
            raise InputError("training has diverged: its loss is not a number. Start from other weights.")
        self._optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), MOST_GRADIENT, foreach=True)
        rate = (KEEPING_RATE if self.rehearsal else self._rate) * min(progress / WARM_UP + 0.02, 1 - progress)
        for group in self._optimiser.param_groups:
            group["lr"] = rate * group["haste"]
        self._optimiser.step()

    def settle(self, mosaics: Mosaics) -> None:
        """Measure the normalisation's statistics anew, since their running means trail the weights."""
        if not self._teacher:
            batches = (Batch.of(mosaics.batch(), DEVICE).images for _ in range(SETTLING_BATCHES))
            with fastest_precision():
                torch.optim.swa_utils.update_bn(batches, self._module)
