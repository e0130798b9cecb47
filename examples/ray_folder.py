"""Distributes a directory of images over a Ray cluster, with one session on each node.

    python ray_folder.py MODEL DIRECTORY [TWIN]

The model must be at the same path on every node.
"""

import sys
from pathlib import Path

import numpy as np
import ray
from PIL import Image, ImageOps
from ray.util import ActorPool
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import npuio


@ray.remote(num_cpus=0)
class Board:
    def __init__(self, model: str, twin: str | None) -> None:
        self.session = npuio.InferenceSession(model, twin=twin)
        self.pre = npuio.Preprocessor(self.session.model.inputs[0])
        self.decoder = npuio.Decoder(self.session)

    def detect(self, name: str, image: np.ndarray) -> tuple[str, str, list[str | None]]:
        found, _ = self.session.submit(image, self.pre, self.decoder).result()
        return name, ray.get_runtime_context().get_node_id(), found.labels


def read_image(path: Path) -> np.ndarray:
    return np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))


def main(model: str, directory: str, twin: str | None = None) -> None:
    nodes = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in ray.nodes() if node["Alive"]]
    boards = ActorPool([Board.options(scheduling_strategy=node).remote(model, twin) for node in nodes])
    for name, node, labels in boards.map(
        lambda board, path: board.detect.remote(path.name, read_image(path)), sorted(Path(directory).iterdir())
    ):
        print(name, node[:8], *labels)


if __name__ == "__main__":
    ray.init(address="auto")
    main(*sys.argv[1:])
