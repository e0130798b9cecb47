"""Options in the spellings of ONNX Runtime and of ez_rknn_async, turned into npuio's own."""

import enum
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from npuio._native import Error

ProviderOptions = Mapping[str, Any] | Sequence[Mapping[str, Any]]
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(enum.IntEnum):
    """As in ONNX Runtime."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """As in ONNX Runtime."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """The settings of `onnxruntime.SessionOptions` that npuio passes on. That class works too."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    config_entries: dict[str, str] = field(default_factory=dict)
    custom_op_libraries: list[str | os.PathLike[str]] = field(default_factory=list)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Set one of ONNX Runtime's configuration keys."""
        self.config_entries[key] = value

    def register_custom_ops_library(self, path: str | os.PathLike[str]) -> None:
        """Load a library of custom operators with the model."""
        self.custom_op_libraries.append(path)


@dataclass
class RunOptions:
    """Settings for one run. `ztu_modelrt_dispatch_batch` spreads a batch over the workers."""

    config_entries: dict[str, str] = field(default_factory=dict)

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Set one key."""
        self.config_entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        """Return one key's value."""
        if key not in self.config_entries:
            raise Error(f"the run options have no entry '{key}'")
        return self.config_entries[key]


def should_spread_batch(run_options: Any) -> bool:
    """Whether run options, as a dictionary or as either package's class, ask for a batch to be spread."""
    key = "ztu_modelrt_dispatch_batch"
    try:
        value = run_options.get(key) if isinstance(run_options, Mapping) else run_options.get_run_config_entry(key)
    except RuntimeError:
        return False
    return str(value).lower() in {"1", "true"}


def convert_session_options(options: Any) -> dict[str, Any]:
    """npuio's keywords for either package's SessionOptions."""
    if options is None:
        return {}
    return {
        "intra_op_num_threads": options.intra_op_num_threads,
        "inter_op_num_threads": options.inter_op_num_threads,
        "graph_optimization_level": int(options.graph_optimization_level),
        "parallel_execution": int(options.execution_mode) == ExecutionMode.ORT_PARALLEL,
        "config_entries": getattr(options, "config_entries", None),
        "custom_op_libraries": getattr(options, "custom_op_libraries", None),
    }


_LAYOUTS = ("original", "original_software", "nchw", "nchw_software", "nhwc", "any")
_ALL_CORES = 0xFFFF
_PLUGIN_DIRECTORY = Path("/usr/lib/rknpu/op_plugins")


def make_provider_options(
    *,
    layout: str = "original",
    max_queue_size: int = 3,
    threads_per_core: int = 1,
    submit_timeout_ms: int = 10000,
    sequential_callbacks: bool = True,
    schedule: int | str | Sequence[int] | None = None,
    tp_mode: str | None = None,
    enable_pacing: bool = False,
    disable_dup_context: bool = False,
    custom_op_paths: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    custom_op_default_path: bool = False,
) -> dict[str, Any]:
    """Return `provider_options` for an RKNN model, as the ez_rknn_async package spells them."""
    options = dict(locals())
    if layout not in _LAYOUTS:
        raise Error(f"unknown layout '{layout}'; use one of {', '.join(_LAYOUTS)}")
    if schedule is not None and tp_mode is not None:
        raise Error("schedule gives each core its own requests and tp_mode shares one between cores; give only one")
    if min(max_queue_size, threads_per_core, submit_timeout_ms) < 1:
        raise Error("max_queue_size, threads_per_core and submit_timeout_ms must be at least 1")
    return options


def _parse_cores(given: int | str | Sequence[int]) -> list[int]:
    words = str(given).split(",") if isinstance(given, str | int) else list(given)
    if not words or any(str(word).strip() not in {"0", "1", "2"} for word in words):
        raise Error(f"{given!r} does not name NPU cores; give numbers from 0 to 2, such as '0,1,2'")
    return [int(word) for word in words]


def _get_core_masks(options: Mapping[str, Any]) -> list[int]:
    if options["schedule"] is not None:
        return [1 << core for core in _parse_cores(options["schedule"])]
    mode = options["tp_mode"] or "auto"
    if mode in {"auto", "all"}:
        return [_ALL_CORES if mode == "all" else 0]
    return [sum({1 << core for core in _parse_cores(mode)})]


def _convert_rknn_options(given: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := given.keys() - make_provider_options().keys():
        raise Error(f"unknown provider option '{min(unknown)}'; see npuio.make_provider_options")
    options = make_provider_options(**given)
    masks = _get_core_masks(options) * options["threads_per_core"]
    paths = options["custom_op_paths"] or []
    libraries = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    if options["custom_op_default_path"]:
        libraries += sorted(_PLUGIN_DIRECTORY.glob("librkcst_*.so"))
    return {
        "channels_last": options["layout"] == "nhwc",
        "core_masks": masks,
        "workers": len(masks),
        "queue_depth": max(options["max_queue_size"], len(masks)),
        "timeout": options["submit_timeout_ms"] / 1000,
        "duplicate_contexts": not options["disable_dup_context"],
        "custom_op_libraries": libraries or None,
    }


def convert_providers(providers: Providers | None, provider_options: ProviderOptions | None) -> dict[str, Any]:
    """npuio's keywords for provider options. Only TI's provider is chosen by name."""
    each = [provider_options] if isinstance(provider_options, Mapping) else list(provider_options or [])
    if not providers:
        return _convert_rknn_options({key: value for one in each for key, value in one.items()}) if any(each) else {}
    for index, provider in enumerate(providers):
        name, options = (provider, each[index] if index < len(each) else {}) if isinstance(provider, str) else provider
        if name == "TIDLExecutionProvider":
            return {"backend": "tidl-onnxruntime", "provider_options": {key: str(options[key]) for key in options}}
        if "rknn" in name.lower() and options:
            return _convert_rknn_options(options)
    return {}
