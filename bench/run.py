"""Runs every benchmark and prints Markdown tables. An argument selects one group; --chart FILE also draws them."""

import argparse
import json
import statistics
import subprocess
from pathlib import Path

from python_api import ROOT, benchmark_python_api
from scaling import benchmark_scaling
from timing import Result


def get_baseline_times(times: dict[str, float]) -> dict[str, float]:
    return {name: time for name, time in times.items() if name != "floor" and not name.startswith("npuio")}


def format_bound_ratio(result: Result, kind: str = "warm", name: str = "npuio") -> str:
    times = result.get(kind, {})
    return f"{times[name] / times['floor']:.2f}" if name in times and "floor" in times else ""


def format_row(result: Result) -> str:
    warm = result["warm"]
    gains = ", ".join(f"{time / warm['npuio']:,.1f}x {name}" for name, time in get_baseline_times(warm).items())
    time = f"{warm['npuio']:,.{0 if warm['npuio'] > 20 else 3}f}"
    cells = (
        result["name"],
        time,
        format_bound_ratio(result),
        format_bound_ratio(result, "cold"),
        format_bound_ratio(result, name="npuio AVX2"),
        gains,
    )
    return f"| {' | '.join(cells)} |"


def print_tables(results: list[Result]) -> None:
    sweep = sorted(
        (entry for entry in results if entry["name"].startswith("sweep")),
        key=lambda entry: -float(format_bound_ratio(entry)),
    )
    print("| Work | µs | x bound | cold | AVX2 | Speed-up over each baseline |\n|---|--:|--:|--:|--:|---|")
    for result in [entry for entry in results if "warm" in entry and entry not in sweep] + sweep[:3]:
        print(format_row(result))
    print()
    if sweep:
        ratios = [float(format_bound_ratio(entry)) for entry in sweep]
        print(
            f"- Sweep of {len(sweep)}: median {statistics.median(ratios):.2f}x the bound, "
            f"{sum(ratio > 3 for ratio in ratios)} over 3x; the worst three are above"
        )
    for result in results:
        if "value" in result:
            print(f"- {result['name']}: {result['value']:.3g}")
    if scaling_results := [entry for entry in results if "cells" in entry]:
        print("\n| Work | Sizes | Tiny | Typical | Ten times |\n|---|---|--:|--:|--:|")
        for result in scaling_results:
            print(f"| {' | '.join([result['name'], result['sizes'], *result['cells']])} |")


def draw_chart(results: list[Result], path: Path) -> None:
    from matplotlib import pyplot

    gains = {
        entry["name"]: min(get_baseline_times(entry["warm"]).values()) / entry["warm"]["npuio"]
        for entry in results
        if "floor" in entry.get("warm", {}) and get_baseline_times(entry["warm"]) and not entry["name"].startswith("C:")
    }
    _, axes = pyplot.subplots(figsize=(8, 6), layout="constrained")
    axes.bar_label(axes.barh(list(gains), list(gains.values())), fmt="%.1fx", padding=3)
    axes.axvline(1, color="black", linewidth=1)
    axes.invert_yaxis()
    axes.margins(x=0.1)
    axes.set_xlabel("speed against the fastest baseline, in C++")
    pyplot.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    in_python = {"python": benchmark_python_api, "scaling": benchmark_scaling}
    parser.add_argument(
        "group", nargs="?", choices=["convert", "frames", "decode", "sweep", "c", "session", *in_python]
    )
    parser.add_argument("--chart", type=Path, metavar="FILE")
    arguments = parser.parse_args()
    results: list[Result] = []
    if arguments.group not in in_python:
        command = [ROOT / "build/dev/bench/npuio_bench", *filter(None, [arguments.group])]
        results += map(json.loads, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines())
    for group, measure in in_python.items():
        if arguments.group in (None, group):
            results += measure()
    print_tables(results)
    if arguments.chart:
        draw_chart(results, arguments.chart)


if __name__ == "__main__":
    main()
