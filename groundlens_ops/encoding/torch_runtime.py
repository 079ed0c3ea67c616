"""The torch runtime: for GPUs, and for models that OpenVINO cannot convert."""

import torch

from groundlens_ops.arrays import Floats, Ints

# A GPU needs large batches to keep its cores busy. A CPU works best on what fits in its cache.
_GPU_BATCH_TOKENS = 65_536
_CPU_BATCH_TOKENS = 2048


class TorchRuntime:
    """Runs a module that maps ids and a mask to a tuple of tensors."""

    def __init__(self, module: torch.nn.Module, device: str, precision: str) -> None:
        self._module, self._device = module.to(device).eval(), torch.device(device)
        on_gpu = self._device.type != "cpu"
        self._half = on_gpu and precision == "auto"
        self.batch_tokens = _GPU_BATCH_TOKENS if on_gpu else _CPU_BATCH_TOKENS
        # On a GPU, a second thread pads the next batch and unpacks the last one meanwhile.
        self.workers = 2 if on_gpu else 1

    def infer(self, ids: Ints, mask: Ints) -> Floats:
        results = self._forward(ids, mask, half=self._half)
        if self._half and not results[0].isfinite().all():  # some models overflow in float16
            results = self._forward(ids, mask, half=False)
        return results[0].float().cpu().numpy()

    def _forward(self, ids: Ints, mask: Ints, *, half: bool) -> tuple[torch.Tensor, ...]:
        inputs = [torch.from_numpy(array).to(self._device) for array in (ids, mask)]
        with torch.inference_mode(), torch.autocast(self._device.type, torch.half, enabled=half):
            return self._module(*inputs)
