"""Choose how a model runs: OpenVINO on a CPU where it can, else torch."""

import logging
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tokenizers import Tokenizer

from groundlens_ops.config import EncoderSettings
from groundlens_ops.encoding import converted_models
from groundlens_ops.encoding.batching import Runtime
from groundlens_ops.encoding.encoder import Encoder
from groundlens_ops.encoding.openvino_runtime import OpenVinoRuntime
from groundlens_ops.encoding.token_backend import Framing, TokenBackend
from groundlens_ops.errors import GroundlensError, InputError

if TYPE_CHECKING:
    import torch

    from groundlens_ops.encoding.models import Parts

log = logging.getLogger(__name__)


def load_encoder(settings: EncoderSettings) -> Encoder:
    """The encoder for these settings, loaded once a process."""
    return _load(settings, converted_models.model_version(settings.model))


@lru_cache(maxsize=4)
def _load(settings: EncoderSettings, _version: str) -> Encoder:
    def parts() -> "Parts | None":
        from groundlens_ops.encoding import models

        return models.take_apart(*models.load_sentence_model(settings.model, settings.prompt))

    if bundle := converted(settings.model, settings.prompt, settings, parts):
        return _of_tokens("openvino", bundle.facts(), bundle.tokenizer(), on_cpu(bundle, settings))

    from groundlens_ops.encoding import models
    from groundlens_ops.encoding.text_backend import TextBackend

    model, prompt = models.load_sentence_model(settings.model, settings.prompt)
    if taken := models.take_apart(model, prompt):
        return _of_tokens("torch", taken.facts, taken.tokenizer, on_torch(taken.graph, settings))
    backend = TextBackend(model.to(_torch_device(settings)), prompt)
    return Encoder(**models.describe(model, prompt), route="torch", backend=backend)


def converted(
    model: str, variant: str | None, settings: EncoderSettings, parts: "Callable[[], Parts | None]"
) -> converted_models.ConvertedModel | None:
    """The model for OpenVINO, converted on first use. None where torch must run it."""

    def build(draft: converted_models.ConvertedModel) -> None:
        log.info("Preparing %s for this machine. That happens once.", model)
        from groundlens_ops.encoding.conversion import convert

        if not (taken := parts()):
            raise converted_models.ConversionError(
                "the model is not a plain transformer", lasting=True
            )
        convert(taken, draft.graph)
        draft.save(taken.facts, taken.tokenizer)

    if settings.backend == "torch" or _device(settings) != "cpu":
        return None
    try:
        return converted_models.obtain(model, variant, settings, build)
    except converted_models.ConversionError as error:
        failure = f"OpenVINO {'cannot run' if error.lasting else 'failed on'} {model!r} ({error})."
        if settings.backend == "openvino":
            kind = InputError if error.lasting else GroundlensError
            raise kind(f'{failure} With `backend` set to "auto", torch runs it.') from error
        if error.lasting:
            log.info("%s torch runs it.", failure)
        else:
            log.warning("%s torch runs it for now, and the next run tries again.", failure)
        return None


def on_cpu(bundle: converted_models.ConvertedModel, settings: EncoderSettings) -> Runtime:
    return OpenVinoRuntime(bundle.graph, _threads(settings), settings.precision)


def on_torch(graph: "torch.nn.Module", settings: EncoderSettings) -> Runtime:
    from groundlens_ops.encoding.torch_runtime import TorchRuntime

    return TorchRuntime(graph, _torch_device(settings), settings.precision)


def _of_tokens(
    route: str, facts: dict[str, Any], tokenizer: Tokenizer, runtime: Runtime
) -> Encoder:
    framing = Framing(facts["window"], **facts["framing"])
    return Encoder(
        **facts["identity"], route=route, backend=TokenBackend(tokenizer, framing, runtime)
    )


def _device(settings: EncoderSettings) -> str:
    if settings.device != "auto":
        return settings.device
    # Asking torch takes seconds, so only ask where there is an NVIDIA or AMD driver.
    drivers = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")
    if settings.backend == "openvino" or not any(Path(path).exists() for path in drivers):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def _torch_device(settings: EncoderSettings) -> str:
    import torch

    torch.set_num_threads(_threads(settings))
    device = _device(settings)
    try:
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"torch cannot use the device {device!r}: {error}") from error
    return device


def _threads(settings: EncoderSettings) -> int:
    from joblib import cpu_count  # unlike os.cpu_count, it knows a container's CPU limit

    return settings.threads or cpu_count()
