"""The torch runtime: for GPUs, and for models that OpenVINO cannot convert."""

import torch

from groundlens_ops.arrays import Floats, Ints


class TorchRuntime:
    """Runs a module that maps ids and a mask to a tuple of tensors."""

    def __init__(self, module: torch.nn.Module, device: str, precision: str) -> None:
        self._module, self._device = module.to(device).eval(), torch.device(device)
        on_gpu = self._device.type != "cpu"
        self._half = on_gpu and precision == "auto"
        self.batch_tokens = 65_536 if on_gpu else 2048
        # On a GPU, a second thread pads the next batch and unpacks the last one meanwhile.
        self.workers = 2 if on_gpu else 1

    def infer(self, ids: Ints, mask: Ints, outputs: int) -> list[Floats]:
        results = self._forward(ids, mask, half=self._half)
        if self._half and not results[0].isfinite().all():  # some models overflow in float16
            results = self._forward(ids, mask, half=False)
        return [result.float().cpu().numpy() for result in results[:outputs]]

    def _forward(self, ids: Ints, mask: Ints, *, half: bool) -> tuple[torch.Tensor, ...]:
        inputs = [torch.from_numpy(array).to(self._device) for array in (ids, mask)]
        with torch.inference_mode(), torch.autocast(self._device.type, torch.half, enabled=half):
            return self._module(*inputs)
