"""InferenceSession: the compiled session behind ONNX Runtime's constructor, futures and callbacks."""

import atexit
import os
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from npuio._native import Decoder, Error, Placement, Preprocessor, Session, TensorDesc
from npuio._options import ProviderOptions, Providers, convert_providers, convert_session_options, should_spread_batch
from npuio._values import IOBinding, OrtValue

Callback = Callable[[list[Any], Any, str], None]

_Session = TypeVar("_Session", bound="InferenceSession")

_PROVIDER_NAMES = {"onnxruntime": "CPUExecutionProvider", "tidl-onnxruntime": "TIDLExecutionProvider"}
_open_sessions: "weakref.WeakSet[InferenceSession]" = weakref.WeakSet()


@atexit.register
def _close_sessions() -> None:
    """Callbacks need the interpreter, so requests in flight finish while it still runs."""
    for session in list(_open_sessions):
        session.close()


def _make_pending_future() -> tuple[Future[Any], Callable[[Any, BaseException | None], None]]:
    """A future that cannot be cancelled, since its request is under way, and the function that completes it."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()
    return future, lambda result, error: future.set_exception(error) if error else future.set_result(result)


@dataclass(frozen=True)
class ModelMetadata:
    """As in ONNX Runtime."""

    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class InferenceSession(Session):
    """Runs a model on the runtime that its format needs. It replaces `onnxruntime.InferenceSession`.

    Keywords: twin, dequantize, normalized, channels_last, subgraph, workers, queue_depth, timeout, drop_oldest,
    backend, vendor_conversion, library, core_masks, raise_priority, custom_op_libraries, share_weights, device, attrs,
    and those of `npuio.load`.
    Any number of threads may call it at once.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: Any = None,
        providers: Providers | None = None,
        provider_options: ProviderOptions | None = None,
        **options: Any,
    ) -> None:
        # ONNX Runtime's own keywords, which concern providers that npuio does not have.
        for key in ("enable_fallback", "read_config_from_model"):
            options.pop(key, None)
        super().__init__(
            path_or_bytes,
            convert_session_options(sess_options) | convert_providers(providers, provider_options) | options,
        )
        self._pipeline: deque[Future[list[Any]]] = deque()
        _open_sessions.add(self)

    _should_spread_batch = staticmethod(should_spread_batch)

    def get_modelmeta(self) -> ModelMetadata:
        """Return what the model's author stored."""
        vendor = self.model.vendor
        custom = {"rknn_custom_string": vendor["custom_string"]} if vendor.get("custom_string") else {}
        texts = (vendor.get(key, "") for key in ("producer", "graph", "domain", "description", "graph_description"))
        producer, graph, domain, description, graph_description = texts
        return ModelMetadata(
            producer,
            graph,
            domain,
            description,
            graph_description,
            vendor.get("model_version", 2**63 - 1),
            self.model.metadata | custom,
        )

    def get_providers(self) -> list[str]:
        """Return the backend's name, as ONNX Runtime spells it where it has one."""
        return [_PROVIDER_NAMES.get(self.backend, self.backend)]

    def get_native_inputs(self) -> list[TensorDesc]:
        """Return the inputs as the device holds them."""
        return self.native.inputs

    def get_native_outputs(self) -> list[TensorDesc]:
        """Return the outputs as the device holds them."""
        return self.native.outputs

    @overload
    def run_async(self, output_names: Sequence[str] | None, input_feed: Any) -> Future[list[Any]]: ...
    @overload
    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Any,
        callback: Callback,
        user_data: Any = None,
        run_options: Any = None,
    ) -> None: ...
    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Any,
        callback: Callback | None = None,
        user_data: Any = None,
        run_options: Any = None,
    ) -> Future[list[Any]] | None:
        """Queue a run, and return a future or later call `callback(outputs, user_data, error_text)`.

        The input is consumed when this returns. Callbacks come in order, on a thread of the session's.
        """
        if should_spread_batch(run_options or {}):
            raise Error("run_async() takes one batch at a time; use run_batch(), or queue each item")
        if callback is None:
            future, complete = _make_pending_future()
            self._run_async(output_names, input_feed, complete)
            return future
        self._run_async(
            output_names, input_feed, lambda outputs, error: callback(outputs or [], user_data, str(error or ""))
        )
        return None

    def submit(
        self, frame: Any, pre: Preprocessor, decoder: Decoder | None = None, *, crop: Sequence[int] | None = None
    ) -> Future[tuple[Any, Placement]]:
        """Pre-process a frame straight into a free device buffer, and queue its run.

        The future gives (outputs, placement), or (found, placement) if a decoder reads the device's buffers in place.
        """
        future, complete = _make_pending_future()
        self._submit(frame, pre, decoder, crop, complete)
        return future

    def run_pipeline(self, input_feed: Any, depth: int = 3, reset: bool = False) -> list[Any] | None:
        """Queue a run, and return the outputs of the one `depth` calls ago; None until there is one.

        `reset` forgets the runs in flight first. It is for one thread at a time.
        """
        if depth < 1:
            raise Error(f"depth is {depth}; it must be at least 1")
        if reset:
            self._pipeline.clear()
        self._pipeline.append(self.run_async(None, input_feed))
        return self._pipeline.popleft().result() if len(self._pipeline) > depth else None

    def drain_pipeline(self) -> list[list[Any]]:
        """Return the outputs that run_pipeline() has not returned yet, oldest first."""
        return [self._pipeline.popleft().result() for _ in range(len(self._pipeline))]

    def io_binding(self) -> IOBinding:
        """Return an empty binding for run_with_iobinding()."""
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: Any = None) -> None:
        """Run from the bound inputs into the bound outputs."""
        iobinding._run()

    def run_with_ort_values(
        self, output_names: Sequence[str] | None, input_dict_ort_values: dict[str, OrtValue], run_options: Any = None
    ) -> list[OrtValue]:
        """Like run(), with OrtValues."""
        feed = {name: value.numpy() for name, value in input_dict_ort_values.items()}
        return [OrtValue(output) for output in self.run(output_names, feed, run_options)]

    def __enter__(self: _Session) -> _Session:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<InferenceSession {self.model.name!r} on {self.backend}: {self.input_names} -> {self.output_names}>"
