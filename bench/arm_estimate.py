"""Estimates, with llvm-mca, the cycles that the NEON inner loops take on a Cortex-A55. Run `./dev arm` first.

The estimates assume that all data is in L1. They are not measurements.
"""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

LIBRARY = Path(__file__).parents[1] / "build/aarch64/src/libnpuio_core.a"
KERNELS = {
    "dequantize int8": r"map_rows<.*Dequantize<signed char, false>",
    "quantize to int8": r"map_rows<.*::Quantize<signed char, false>",
    "normalize pixels": r"map_rows<.*NormalizePixels<false>",
    "float32 to float16": r"map_rows<.*CastHalf<true>",
    "three planes of bytes": r"Transposer<unsigned char, false>::transpose_three_planes",
    "bytes transposed": r"Transposer<unsigned char, true>::transpose_network<.*, 16, .*SubvectorLayout\)1>",
    "bilinear row": r"::resample<true>",
    "NV12 to RGB": r"convert_yuv<\(npuio::PixelFormat\)5, false>",
}


def get_command_output(*command: str | Path, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout


def find_inner_loops(function: str) -> Iterator[list[str]]:
    """The runs of instructions that end in a branch back to their start, and hold no call or other loop."""
    code = [(int(address, 16), text) for address, text in re.findall(r"^ *([0-9a-f]+):\s+(.*)$", function, re.M)]
    jumps = [
        (int(found[1], 16), address)
        for address, text in code
        if (found := re.match(r"(?:b\.?\w*|cbn?z)\s.*?0x([0-9a-f]+) <", text))
    ]
    back = [(start, end) for start, end in jumps if start < end]
    for start, end in back:
        if not any(start <= first and last < end for first, last in back):
            yield [text for address, text in code if start <= address <= end and "<" not in text]


def count_vector_instructions(loop: list[str]) -> int:
    return sum(bool(re.search(r"\b[vqd]\d+", text)) for text in loop)


def count_stored_bytes(loop: list[str]) -> int:
    sizes = {"q": 16, "d": 8, "s": 4, "16b": 16, "8b": 8}
    stores = [text for text in loop if text.startswith("st") and "[sp" not in text]
    registers = re.findall(r"\b([qds])\d+|\bv\d+\.(\w+)", "\n".join(stores))
    return sum(sizes[scalar or vector] for scalar, vector in registers)


def main() -> None:
    functions = get_command_output(
        "llvm-objdump-19", "--disassemble", "--demangle", "--no-show-raw-insn", LIBRARY
    ).split("\n\n")
    print("| Inner loop | Bytes stored | Instructions | Of them NEON | Estimated cycles |\n|---|--:|--:|--:|--:|")
    for name, pattern in KERNELS.items():
        found = [
            loop
            for function in functions
            if re.search(pattern, function.split("\n")[0])
            for loop in find_inner_loops(function)
        ]
        # Quantizing clamps floats only on its rare path, near a tie.
        loop = max((loop for loop in found if "fminnm" not in "".join(loop)), key=count_vector_instructions)
        report = get_command_output(
            "llvm-mca-19", "-mtriple=aarch64", "-mcpu=cortex-a55", "-iterations=100", stdin="\n".join(loop)
        )
        cycles = int(re.findall(r"Total Cycles: +(\d+)", report)[0]) / 100
        print(
            f"| {name} | {count_stored_bytes(loop)} | {len(loop)} | {count_vector_instructions(loop)} | {cycles:.0f} |"
        )


if __name__ == "__main__":
    main()
