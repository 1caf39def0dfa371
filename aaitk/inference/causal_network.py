"""Running a causal TCN on a recording that may arrive in pieces."""

from collections.abc import Mapping, Sequence

import numpy as np

from aaitk.config.design import Design
from aaitk.inference.graphs import Graph, kept_graph


def why_not_causal(system: Design) -> str | None:
    """What keeps a system from streaming, and from running here."""
    obstacles = {
        "its network looks ahead": not system.network.causal or system.smoothing_hz,
        "its front end looks ahead": not system.features.causal or system.encoder,
        "it must be told what was said": system.needs_transcripts,
        "it has a classifier or a bottleneck": system.classifier or system.network.bottleneck,
        "it has a second_network": len(set(system.networks)) > 1,
        "its loss is mdn": system.output.kind != "trajectories",
    }
    return next((obstacle for obstacle, is_there in obstacles.items() if is_there), None)


class RunningSplice:
    """Joins the frames at the given offsets. The first and last frames of the recording are held."""

    def __init__(self, offsets: Sequence[int], dim: int) -> None:
        self._behind, self.ahead = max(0, -min(offsets)), max(0, *offsets)
        self._rows = np.array(offsets) + self._behind
        self._held, self._started = np.empty((0, dim), np.float32), False

    def push(self, features: np.ndarray) -> np.ndarray:
        """(frames, offsets x dim) for the frames that (frames, dim) features complete."""
        if len(features) and not self._started:
            self._held, self._started = features[:1].repeat(self._behind, axis=0), True
        held = np.concatenate([self._held, features])
        ready = max(0, len(held) - self._behind - self.ahead)
        self._held = held[ready:]
        return held[np.arange(ready)[:, None] + self._rows].reshape(ready, len(self._rows) * held.shape[1])

    def finish(self) -> np.ndarray:
        return self.push(self._held[-1:].repeat(self.ahead, axis=0))


def graph_of(system: Design, weights: Mapping[str, np.ndarray]) -> Graph:
    def make() -> bytes:
        from aaitk.inference.causal_graph import causal_graph  # onnx takes longer to import than all else together

        return causal_graph(system, weights)

    return kept_graph(make, system.model_dump(mode="json"), weights, ("aaitk.inference.causal_graph",), ("onnx",))


class RunningNetwork:
    """A graph from `graph_of`, with one recording's past. `speaker` counts from 1; 0 is an unknown talker."""

    def __init__(self, graph: Graph, speaker: int, threads: int = 1) -> None:
        self._session, self._speakers = graph.session(threads), np.array([speaker])
        self._pasts = {each.name: np.zeros(each.shape, np.float32) for each in self._session.get_inputs()[2:]}
        self._names = [each.name for each in self._session.get_outputs()]

    def push(self, spliced: np.ndarray) -> dict[str, np.ndarray]:
        """(frames, channels) `trajectories` as z-scores, and with error bars their `deviations`."""
        outputs = self._session.run(self._names, {"spliced": spliced, "speakers": self._speakers, **self._pasts})
        named = dict(zip(self._names, outputs, strict=True))
        results = {"trajectories": named.pop("trajectories")}
        if "log_deviations" in named:
            results["deviations"] = np.exp(named.pop("log_deviations"))
        self._pasts = dict(zip(self._pasts, named.values(), strict=True))
        return results
