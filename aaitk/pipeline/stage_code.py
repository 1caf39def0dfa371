"""The code that a system's stored work depends on: the versions of the stages that it uses, and its plug-ins."""

from aaitk.config.plug_ins import CORE, FRONT_END, LOSS, find
from aaitk.config.system import System
from aaitk.io.source_code import VERSIONS, code_key


def front_end(system: System) -> list[object]:
    return [VERSIONS["features"], code_key(find(FRONT_END, system.features.type).module_name)]


def targets(system: System) -> list[object]:
    source = {"ema": 0, "rules": VERSIONS["rules"], "teacher": VERSIONS["prediction"]}[system.targets.source]
    return [VERSIONS["targets"], source]


def training(system: System) -> list[object]:
    """Of all that decides the weights."""
    networks = [*system.networks, *([system.classifier.network] if system.classifier else [])]
    plug_ins = [find(CORE, network.type) for network in networks]
    plug_ins += [] if system.loss.type in LOSS.fixed else [find(LOSS, system.loss.type)]
    uses = {"training": True, "encoder": system.encoder, "labels": system.needs_alignment, "gvp": system.gvp}
    versions = {stage: VERSIONS[stage] for stage, used in uses.items() if used}
    return [versions, code_key(*(each.module_name for each in plug_ins)), front_end(system), targets(system)]
