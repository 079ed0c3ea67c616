"""Convert a torch graph to OpenVINO, and prove that the result computes the same."""

import logging
import warnings
from pathlib import Path

import numpy as np
import torch

from groundlens_ops.encoding.models import PROBES, Parts
from groundlens_ops.encoding.openvino_runtime import import_openvino

log = logging.getLogger(__name__)


def convert(parts: Parts, target: Path) -> bool:
    """Write the converted graph to `target`. False, and nothing written, if it cannot be."""
    ov, graph, window = import_openvino(), parts.graph, parts.facts["window"]
    # Tracing reads every property of the model, and transformers warns about the unused loss.
    logging.getLogger("transformers.modeling_utils").addFilter(lambda r: "loss_type" not in r.msg)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            example = _batch([9, 5])
            model = ov.convert_model(
                graph.eval(), example_input=example, input=[([-1, -1], ov.Type.i64)] * 2
            )
            compiled = ov.Core().compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
            # Tracing freezes the branches that the example took, so try other shapes.
            for ids, mask in (_batch([3]), _batch([min(window, 512), 17, 4])):
                converted = compiled([ids.numpy(), mask.numpy()])[0]
                np.testing.assert_allclose(converted, graph(ids, mask)[0].numpy(), atol=1e-3)
    except Exception as error:  # tracing fails in as many ways as there are architectures
        log.warning("OpenVINO cannot run this model (%s), so torch will.", type(error).__name__)
        return False
    ov.save_model(model, target, compress_to_fp16=False)
    _save_probe(parts, target.with_suffix(".npz"))
    return True


def _save_probe(parts: Parts, target: Path) -> None:
    """What float32 gives for two real texts, so that a CPU with bf16 can check itself."""
    texts = [" ".join(PROBES * 3), PROBES[-1]]
    sequences = [e.ids[: parts.facts["window"]] for e in parts.tokenizer.encode_batch(texts)]
    ids, mask = _batch(list(map(len, sequences)))
    ids[mask.bool()] = torch.tensor(sequences[0] + sequences[1])
    with torch.no_grad():
        np.savez(
            target, ids=ids.numpy(), mask=mask.numpy(), expected=parts.graph(ids, mask)[0].numpy()
        )


def _batch(lengths: list[int]) -> tuple[torch.Tensor, torch.Tensor]:
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long()
    return (torch.arange(mask.numel()).reshape(mask.shape) * 7 % 90 + 5) * mask, mask
