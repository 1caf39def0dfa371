"""The one trainer. It knows named streams and a task; batches and randomness depend on seed, epoch and step alone."""

import json
import math
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from aaitk.config.system import TrainSettings
from aaitk.errors import AaitkError, logger
from aaitk.inference.runners import explaining_full_memory
from aaitk.io.bundle import load_bundle, nest, save_bundle, unnest
from aaitk.nn.inverter import Inverter
from aaitk.nn.randomness import OwnRandomness
from aaitk.training.batches import Batch, Example, load_batches, ordered_batches, shuffled_batches
from aaitk.training.history import Plot, curves, describe_epoch
from aaitk.training.tasks import Task, Term
from aaitk.training.workers import Worker

WARM_UP_SHARE = 0.15
STEPS_A_POINT = 50  # of the curves of single batches
REPORT_SECONDS = 60  # between the lines that a long epoch writes in the log
REMEDY = "delete it to train from the start"


@dataclass
class Progress:
    step: int = 0  # steps done in the present epoch
    running_loss: float = 0.0  # their summed losses
    history: list[dict[str, float]] = field(default_factory=list)  # the measures of each finished epoch
    best_weights: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def epochs_since_best(self) -> int:
        losses = [epoch["valid_loss"] for epoch in self.history if "valid_loss" in epoch]
        return len(losses) - 1 - losses.index(min(losses)) if losses else 0


class Trainer:
    """With a `checkpoint` it is a command's job, which seeds the process and checkpoints on SIGTERM.

    Without one, it leaves the process alone and can run in any thread. On a CPU both give the same weights.
    """

    def __init__(
        self,
        network: Inverter,
        task: Task,
        settings: TrainSettings,
        seed: int,
        worker: Worker,
        checkpoint: Path | None = None,
        checkpoint_seconds: float = 60.0,
    ) -> None:
        self.network = network.to(worker.device)
        self.task, self.settings, self.seed, self.worker = task, settings, seed, worker
        self.checkpoint, self.checkpoint_seconds = checkpoint, checkpoint_seconds
        self.learnt_loss = task.learnt().to(worker.device)
        self.parameters = [
            each for each in (*network.parameters(), *self.learnt_loss.parameters()) if each.requires_grad
        ]
        self.optimiser = torch.optim.Adam(
            self.parameters,
            weight_decay=settings.weight_decay,
            decoupled_weight_decay=settings.optimiser == "adamw",
            fused=True,
        )
        on_gpu = worker.device.type == "cuda"
        lacks_bfloat16 = on_gpu and not torch.cuda.is_bf16_supported(including_emulation=False)
        self.autocast = torch.autocast(worker.device.type, torch.float16 if lacks_bfloat16 else torch.bfloat16, on_gpu)
        # Small gradients vanish in float16, in which cuDNN runs recurrent layers even when asked for bfloat16.
        is_recurrent = any(isinstance(module, torch.nn.RNNBase) for module in network.modules())
        self.scaler = torch.amp.GradScaler(worker.device.type, enabled=lacks_bfloat16 or (on_gpu and is_recurrent))
        self.progress = self.load(checkpoint) if checkpoint and checkpoint.exists() else Progress()
        self.replica = DistributedDataParallel(network) if worker.size > 1 else network
        # Summed on the device: reading each step's loss would make a GPU wait.
        widest = torch.float32 if worker.device.type == "mps" else torch.float64
        self.running_loss = torch.tensor(self.progress.running_loss, dtype=widest, device=worker.device)
        self.terminated, self.saved_at = False, time.monotonic()

    def fit(
        self, train: Sequence[Example], valid: Sequence[Example] | None, tensorboard: Path | None = None
    ) -> list[dict[str, float]]:
        """Leaves the network with the weights of its best epoch, or with no `valid` its last. Returns all measures."""
        progress, settings, plot = self.progress, self.settings, None
        steps = -(-len(train) // settings.batch_size)  # of an epoch
        with explaining_full_memory(self.worker.device, "lower train.batch_size"), ExitStack() as stack:
            if self.checkpoint:
                stack.enter_context(self._noting_termination())
            if tensorboard and self.worker.leads:
                plot = stack.enter_context(curves(tensorboard, len(progress.history) * steps + progress.step))
            while len(progress.history) < settings.max_epochs and progress.epochs_since_best < settings.patience:
                started = time.monotonic()
                measures = {"epoch": len(progress.history) + 1, "train_loss": self._train_epoch(train, plot)}
                if valid is not None:
                    measures |= self._validate(valid)
                    self._require_finite(measures["valid_loss"])
                progress.history.append(measures)
                if plot:
                    plot(len(progress.history) * steps, measures)
                progress.step = 0
                self.running_loss.zero_()
                if not progress.epochs_since_best:
                    progress.best_weights = self.network.weights()
                logger.info("%s  %.2f s", describe_epoch(measures), time.monotonic() - started)
        self._checkpoint_if_due()
        self.network.load_weights(progress.best_weights)
        return progress.history

    def _train_epoch(self, examples: Sequence[Example], plot: Plot | None) -> float:
        progress, worker, epoch = self.progress, self.worker, len(self.progress.history)
        batches = shuffled_batches(len(examples), self.settings.batch_size, self.seed, epoch)
        loaded = load_batches(examples, [worker.share(each) for each in batches[progress.step :]], worker.device)
        self.network.train()
        self.learnt_loss.train()
        reported_at = time.monotonic()
        for batch in loaded:
            rate = self._learning_rate((epoch + (progress.step + 0.5) / len(batches)) / self.settings.max_epochs)
            loss = self._step(batch, rate, counted=worker.has_share(batches[progress.step]))
            self.running_loss += loss
            progress.step += 1
            if plot and (step := epoch * len(batches) + progress.step) % STEPS_A_POINT == 0:
                plot(step, {"batch_loss": loss.item(), "learning_rate": rate})
            if time.monotonic() - reported_at >= REPORT_SECONDS:
                logger.info("%d of the %d batches of epoch %d are done", progress.step, len(batches), epoch + 1)
                reported_at = time.monotonic()
            self._checkpoint_if_due()
        self._require_finite(self.running_loss.item())
        return self.running_loss.item() / len(batches)

    def _seeded(self) -> AbstractContextManager[object]:
        entropy = np.random.SeedSequence([self.seed, len(self.progress.history), self.progress.step, self.worker.rank])
        seed = int(entropy.generate_state(1)[0])
        if self.checkpoint is None:
            return OwnRandomness(seed, self.worker.device)
        torch.manual_seed(seed)  # so that a run resumes exactly, whatever a user's core draws from
        return nullcontext()

    def _learning_rate(self, done: float) -> float:
        """`done` is the share of all steps that lies behind."""
        if self.settings.schedule == "constant":
            return self.settings.learning_rate
        decay = math.cos(math.pi / 2 * max(0.0, done - WARM_UP_SHARE) / (1 - WARM_UP_SHARE)) ** 2
        return self.settings.learning_rate * min(done / WARM_UP_SHARE, decay)

    def _terms(self, module: torch.nn.Module, batch: Batch) -> dict[str, Term]:
        with self.autocast:
            outputs = module(batch.streams, batch.layout)
        return self.task(outputs, batch)

    def _step(self, batch: Batch, learning_rate: float, counted: bool) -> Tensor:
        with self._seeded():
            terms = self._terms(self.replica, batch).values()
        counts = self.worker.summed(torch.stack([term.count * counted for term in terms]).float()).clamp(min=1)
        loss = (torch.stack([term.total * (term.weight * counted) for term in terms]) / counts).sum()
        self.optimiser.zero_grad()
        # DistributedDataParallel averages gradients, but each process's loss is already its part of the whole.
        self.scaler.scale(loss * self.worker.size).backward()
        for parameter in self.learnt_loss.parameters():
            if parameter.grad is not None:
                self.worker.summed(parameter.grad).div_(self.worker.size)
        if self.settings.clip_norm:
            self.scaler.unscale_(self.optimiser)
            torch.nn.utils.clip_grad_norm_(self.parameters, self.settings.clip_norm)
        self.optimiser.param_groups[0]["lr"] = learning_rate
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return self.worker.summed(loss.detach())

    @torch.no_grad()
    def _validate(self, examples: Sequence[Example]) -> dict[str, float]:
        self.network.eval()
        self.learnt_loss.eval()
        batches = ordered_batches(len(examples), self.settings.batch_size)
        loaded = load_batches(examples, [self.worker.share(each) for each in batches], self.worker.device)
        sums = []
        for numbers, batch in zip(batches, loaded, strict=True):
            terms = self._terms(self.network, batch)
            pairs = [torch.stack([term.total.double(), term.count.double()]) for term in terms.values()]
            sums.append(torch.stack(pairs) * self.worker.has_share(numbers))
            self._checkpoint_if_due()
        totals, counts = self.worker.summed(torch.stack(sums).sum(dim=0)).T
        if not counts.all():
            raise AaitkError("the validation set has nothing to measure; check its EMA with `aaitk check`")
        means = dict(zip(terms, (totals / counts).tolist(), strict=True))
        loss = sum(means[name] * term.weight for name, term in terms.items())
        return {"valid_loss": loss} | {f"valid_{name}": means[name] for name in terms if len(terms) > 1}

    @contextmanager
    def _noting_termination(self) -> Iterator[None]:
        former_handler = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "terminated", True))
        try:
            yield
        finally:
            # Queues and launchers repeat the signal, which must not cut the last checkpoint or its message short.
            signal.signal(signal.SIGTERM, signal.SIG_IGN if self.terminated else former_handler)

    def _checkpoint_if_due(self) -> None:
        is_due = time.monotonic() - self.saved_at >= self.checkpoint_seconds
        if self.checkpoint is None or not self.worker.any(is_due or self.terminated):
            return
        terminated = self.worker.any(self.terminated)
        self.progress.running_loss = self.running_loss.item()
        self._require_finite(self.progress.running_loss)
        if self.worker.leads:
            self.save(self.checkpoint)
        self.saved_at = time.monotonic()
        if terminated:
            self.worker.any(True)  # no process leaves until the checkpoint is whole
            raise AaitkError(f"stopped by SIGTERM; run the same command to resume from {self.checkpoint}")

    def save(self, path: Path) -> None:
        """Everything that a run needs to go on exactly where it stopped."""
        counters = dict(vars(self.progress))
        arrays = nest("network", self.network.weights()) | nest("best", counters.pop("best_weights"))
        states = {f"optimiser.{number}": state for number, state in self.optimiser.state_dict()["state"].items()}
        for prefix, state in {"loss": self.learnt_loss.state_dict(), **states}.items():
            arrays |= nest(prefix, {name: tensor.cpu().numpy() for name, tensor in state.items()})
        # As an array, so that the checksum covers it.
        arrays["counters"] = np.frombuffer(json.dumps([counters, self.scaler.state_dict()]).encode(), np.uint8)
        save_bundle(path, "checkpoint", {}, arrays)

    def load(self, path: Path) -> Progress:
        _, arrays = load_bundle(path, "checkpoint", REMEDY)

        def state(prefix: str) -> dict[str, Tensor]:
            return {name: torch.tensor(array) for name, array in unnest(prefix, arrays).items()}

        try:
            counters, scaler_state = json.loads(arrays["counters"].tobytes())
            self.network.load_state_dict(state("network"))
            self.learnt_loss.load_state_dict(state("loss"))
        except (KeyError, ValueError, RuntimeError) as error:
            raise AaitkError(f"{path} is damaged, or belongs to another network; {REMEDY}") from error
        states = {number: own for number in range(len(self.parameters)) if (own := state(f"optimiser.{number}"))}
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": states})
        if scaler_state:
            self.scaler.load_state_dict(scaler_state)
        logger.info("Resuming at epoch %d, step %d", len(counters["history"]) + 1, counters["step"] + 1)
        return Progress(**counters, best_weights=unnest("best", arrays))

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise AaitkError(
                f"the loss became NaN or infinite in epoch {len(self.progress.history) + 1}, and no model was "
                "replaced; lower train.learning_rate or set train.clip_norm"
            )
