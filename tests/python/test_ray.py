import runpy
import shutil

import pytest

from support import DEMO, ROOT


def test_the_example_uses_both_nodes_of_a_local_cluster(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps the cluster on the loopback interface.
    ray = pytest.importorskip("ray", reason="Ray is not installed")
    from ray.cluster_utils import Cluster

    for index in range(6):
        shutil.copy(DEMO / "photo.png", tmp_path / f"{index}.png")
    cluster = Cluster()
    try:
        for _ in range(2):
            cluster.add_node(
                num_cpus=1, object_store_memory=100 * 2**20, include_dashboard=False, node_ip_address="127.0.0.1"
            )
        ray.init(address=cluster.address, log_to_driver=False)
        runpy.run_path(str(ROOT / "examples/ray_folder.py"))["main"](
            str(DEMO / "model.rknn"), tmp_path, str(DEMO / "model.onnx")
        )
    finally:
        ray.shutdown()
        cluster.shutdown()
    lines = [line.split() for line in capsys.readouterr().out.splitlines() if ".png" in line]
    assert [sorted(line[2:]) for line in lines] == [["blue", "green", "red", "red"]] * 6
    assert len({line[1] for line in lines}) == 2
