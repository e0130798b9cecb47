"""Checks that each directory under src/ includes only itself and the directories before it in LAYERS."""

import argparse
import os
import re
import sys
from pathlib import Path

LAYERS = (
    "tensor", "formats", "match", "convert", "image", "decode", "heads", "meaning", "backends", "session", "check",
    "app",
)  # fmt: skip
SOURCE_SUFFIXES = {".c", ".cpp", ".h", ".hpp"}
INCLUDE_PATTERN = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def get_included_directory(source_root: Path, file: Path, included_path: str) -> str:
    """Return the first component of an included path, resolved against the including file where it is relative."""
    sibling = Path(os.path.normpath(file.parent / included_path))
    if sibling.is_file() and sibling.is_relative_to(source_root):
        return sibling.relative_to(source_root).parts[0]
    return Path(included_path).parts[0]


def find_violations(source_root: Path, files: list[Path]) -> list[str]:
    violations = []
    for file in files:
        layer = file.relative_to(source_root).parts[0]
        if layer not in LAYERS:
            violations.append(f"{file}: {layer} is not a layer; move the file, or add its directory to LAYERS")
            continue
        later_layers = LAYERS[LAYERS.index(layer) + 1 :]
        for line_number, line in enumerate(file.read_text().splitlines(), start=1):
            match = INCLUDE_PATTERN.match(line)
            if match and get_included_directory(source_root, file, match[1]) in later_layers:
                violations.append(
                    f"{file}:{line_number}: {layer}/ includes {match[1]}, from a later layer; "
                    "move the shared declaration to an earlier one"
                )
    return violations


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source_root", nargs="?", type=Path, default=Path(__file__).parents[1] / "src")
    source_root = parser.parse_args().source_root.resolve()
    files = sorted(path for path in source_root.rglob("*") if path.suffix in SOURCE_SUFFIXES)
    if not files:
        parser.error(f"{source_root} holds no C++ file")

    violations = find_violations(source_root, files)
    for violation in violations:
        print(violation)
    print(f"layering: {len(files)} files, {len(violations)} violations")
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
