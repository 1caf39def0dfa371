"""What a network is asked to learn. A task turns outputs and a batch into sums and counts."""

import importlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import torch
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from torch import Tensor, nn
from torch.nn import functional

from aaitk.config.plug_ins import LOSS, find
from aaitk.config.system import LossSettings
from aaitk.errors import AaitkError
from aaitk.nn.outputs import mixture_loss
from aaitk.training.batches import Batch

# Adam ignores the scale of a gradient, so a small weight serves only to keep this term out of early stopping.
DEVIATION_WEIGHT = 1e-3


@dataclass(frozen=True)
class Term:
    """The loss is the sum over terms of weight x total / count. A term of no weight is only reported."""

    total: Tensor
    count: Tensor
    weight: float = 1.0


@dataclass(frozen=True)
class Task:
    settings: LossSettings

    def learnt(self) -> nn.Module:
        """The parameters and modules at the top of the loss's file. It is read again, so that they start anew."""
        holder = nn.Module()
        if self.settings.type not in LOSS.fixed and _learnt_in(module := find(LOSS, self.settings.type).module):
            for name, value in _learnt_in(importlib.reload(module)).items():
                setattr(holder, f"own_{name}", value)
        return holder

    def __call__(self, outputs: dict[str, Tensor], batch: Batch) -> dict[str, Term]:
        kind = self.settings.type
        if kind == "phones":
            return _frame_classes(outputs["classes"], batch.streams["phones"], 1.0)
        if kind == "ctc":
            return {"ctc": _ctc(outputs["classes"], batch)}
        terms: dict[str, Term] = {kind: self._articulation(outputs, batch)}
        if self.settings.error_bars:
            terms["deviation"] = _deviation(outputs, batch.streams["targets"])
        if self.settings.phone_weight:
            terms |= _frame_classes(outputs["classes"], batch.streams["phones"], self.settings.phone_weight)
        return terms

    def _articulation(self, outputs: dict[str, Tensor], batch: Batch) -> Term:
        mask = batch.streams["targets"].isfinite()
        targets = batch.streams["targets"].nan_to_num(0.0)
        if self.settings.type == "mdn":
            return Term(*mixture_loss(outputs, targets, mask))
        plug_in = find(LOSS, self.settings.type)
        loss = plug_in.function("loss", self.settings.options)
        match loss(self.settings, outputs["trajectories"], targets, mask, batch.layout):
            case (Tensor(ndim=0) as total, (Tensor(ndim=0) | int() | float()) as count):
                return Term(total, torch.as_tensor(count, device=total.device))
        raise AaitkError(
            f"{plug_in.path}: `loss` must return two numbers: a sum, as a tensor, and what to divide it by"
        )


def _learnt_in(module: ModuleType) -> dict[str, object]:
    return {name: value for name, value in vars(module).items() if isinstance(value, nn.Parameter | nn.Module)}


def _deviation(outputs: dict[str, Tensor], targets: Tensor) -> Term:
    """The Gaussian log-loss of the present errors. It trains the error bars alone."""
    mask, deviations = targets.isfinite(), outputs["deviations"]
    errors = outputs["trajectories"].detach() - targets.nan_to_num(0.0)
    return Term(((deviations.log() + (errors / deviations) ** 2 / 2) * mask).sum(), mask.sum(), DEVIATION_WEIGHT)


def _frame_classes(logits: Tensor, phones: Tensor, weight: float) -> dict[str, Term]:
    frames = phones.new_full((), len(phones))
    return {
        "cross_entropy": Term(functional.cross_entropy(logits, phones, reduction="sum"), frames, weight),
        "frame_accuracy": Term((logits.argmax(dim=1) == phones).sum(), frames, 0.0),
    }


def _ctc(logits: Tensor, batch: Batch) -> Term:
    lengths = list(batch.layout.lengths)
    padded = torch.nn.utils.rnn.pad_sequence(list(logits.log_softmax(dim=1).split(lengths)))
    unit_counts = batch.streams["unit_count"]
    total = functional.ctc_loss(
        padded, batch.streams["units"], torch.tensor(lengths), unit_counts, reduction="sum", zero_infinity=True
    )
    return Term(total, unit_counts.sum())


def ctc_units(transcripts: Sequence[str], wanted: int) -> SentencePieceProcessor:
    """Targets that need no lexicon. Unit 0 is CTC's blank, and 1 stands for characters that the transcripts lack."""
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(transcripts),
        model_writer=model,
        model_type="bpe",
        normalization_rule_name="nmt_nfkc_cf",
        vocab_size=max(wanted, len(set("".join(transcripts).casefold())) + 3),
        hard_vocab_limit=False,
        character_coverage=1.0,
        pad_id=0,
        unk_id=1,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    return SentencePieceProcessor(model_proto=model.getvalue())
