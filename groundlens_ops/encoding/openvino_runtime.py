"""The tuned CPU runtime: one OpenVINO stream a core, on batches that stay in its cache."""

import sys
import threading
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

from groundlens_ops.geometry.distances import Floats
from groundlens_ops.geometry.heldout import Ints


def import_openvino() -> ModuleType:
    """Import OpenVINO without the usage report that it sends on import.

    It has no switch for that, but falls back to a stub where its telemetry cannot be imported.
    """
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


class OpenVinoRuntime:
    """Compiles on first use, so a run with nothing to encode never pays for it."""

    batch_tokens = 1024

    def __init__(self, model: Path, threads: int, precision: str) -> None:
        self._model, self._threads, self._precision = model, threads, precision
        # One thread more than streams keeps every stream fed while results are copied out.
        self.workers = threads + 1
        self._local = threading.local()
        self._binding = threading.Lock()

    def infer(self, ids: Ints, mask: Ints, outputs: int) -> list[Floats]:
        # Only the wait runs in parallel. OpenVINO's bindings set themselves up on first use, and
        # two threads that pass them an array at that moment deadlock on the GIL.
        with self._binding:
            if not hasattr(self._local, "request"):
                self._local.request = self._compiled.create_infer_request()
            request = self._local.request
            request.start_async([ids, mask], share_inputs=True)
        request.wait()
        with self._binding:
            return [request.get_output_tensor(i).data for i in range(outputs)]

    @cached_property
    def _compiled(self) -> Any:
        core = import_openvino().Core()
        native_bf16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        precision = "bf16" if native_bf16 and self._precision == "auto" else "f32"
        options = {
            "PERFORMANCE_HINT": "THROUGHPUT",
            "INFERENCE_PRECISION_HINT": precision,
            "INFERENCE_NUM_THREADS": self._threads,
            "NUM_STREAMS": self._threads,
            # Pinned jobs that share a machine would all choose the same cores.
            "ENABLE_CPU_PINNING": False,
        }
        return core.compile_model(self._model, "CPU", options)
