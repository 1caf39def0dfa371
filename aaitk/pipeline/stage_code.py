"""The code that each stage's result depends on.

A result is keyed by its stage's module and all that this imports, so a new module or data file is keyed as soon as it
is used. The lists here name only what cannot change that result. Plug-ins are found by name, and are followed in full.
"""

from collections.abc import Sequence

from aaitk.config.plug_ins import CORE, FRONT_END, LOSS, find
from aaitk.config.system import System
from aaitk.io.source_code import code_key

STORAGE = ("atomic", "cache", "derived", "folders", "hub", "overwrite", "provenance", "room", "source_code")
PLUMBING = ("errors", "pipeline.jobs", "io.trajectory_files", *(f"io.{name}" for name in STORAGE))
# Before training, only the values of the settings matter, and they are in the keys.
SETTINGS = ("config", "pipeline.experiment")
AUDIO_SIDE = ("features.front_end", "inference", "nn")
TARGET_SIDE = ("ema", "align", "rules")
AFTER_TRAINING = ("scoring", "pipeline.scored_set", "pipeline.predictions", "pipeline.guide", "pipeline.new_talkers")


def front_end(system: System) -> str:
    return _code("dump", [*SETTINGS, *TARGET_SIDE, "inference", "nn", "training"]) + _front_end_plug_in(system)


def features(system: System) -> str:
    return _code("dump", [*SETTINGS, *TARGET_SIDE, *(() if system.encoder else ("inference", "nn"))])


def targets(system: System) -> str:
    heard = () if system.targets.source == "teacher" else AUDIO_SIDE
    return _code("dump", [*SETTINGS, *heard]) + _code("target_sources", [*SETTINGS, *heard, *_unused_by(system)])


def labels() -> str:
    return _code("labels", SETTINGS)


def training(system: System) -> str:
    """Of the system's GVP-HMM if it has one, and otherwise of its network."""
    networks = [*system.networks, *([system.classifier.network] if system.classifier else [])]
    plug_ins = [find(CORE, network.type) for network in networks]
    plug_ins += [] if system.loss.type in LOSS.fixed else [find(LOSS, system.loss.type)]
    own = _code("tandem" if system.gvp else "networks", [*AFTER_TRAINING, *_unused_by(system)])
    return own + code_key(*(each.module_name for each in plug_ins)) + _front_end_plug_in(system)


def assembly(system: System) -> str:
    """Making one model of the networks, which scores it on the validation set; and predicting with it."""
    return _code("assembly", _unused_by(system))


def evaluation() -> str:
    return _code("evaluation", [])


def _unused_by(system: System) -> list[str]:
    source = system.targets.source
    uses = {"nn.encoders": bool(system.encoder) or source == "teacher", "gvp": bool(system.gvp)}
    uses |= dict.fromkeys(["align.aligner", "pipeline.labelling", "align.lexicon"], system.needs_alignment)
    uses["rules"] = source == "rules"
    return [name for name, used in uses.items() if not used]


def _front_end_plug_in(system: System) -> str:
    return code_key(find(FRONT_END, system.features.type).module_name)


def _code(module: str, leaving_out: Sequence[str]) -> str:
    left_out = tuple(f"aaitk.{name}" for name in (*PLUMBING, *leaving_out))
    return code_key(f"aaitk.pipeline.{module}", leaving_out=left_out)
