# SPDX-License-Identifier: GPL-2.0-or-later
"""DPDK's mlx5 driver, without device arguments, forwards checked frames."""

import re
from pathlib import Path

import pytest
from interfaces import mac_of
from protocols import arranged

pytestmark = [pytest.mark.full, pytest.mark.cluster(
    models=("cx4",), link="roce", packages=("dpdk-dev",))]

# Enough frames to go round each ring several times.
BURSTS = 200


def test_testpmd_forwards(cluster):
    forwarder, sender = cluster
    sender.upload(Path(__file__).with_name("reflected_frames.py"),
                  "/tmp/frames.py")
    with arranged(forwarder, "sysctl vm.nr_hugepages=128",
                  "sysctl vm.nr_hugepages=0"):
        testpmd = forwarder.start(
            "stdbuf -oL dpdk-testpmd --in-memory --lcores '(0,1)@0' "
            "-a $(basename $(readlink /sys/class/net/eth0/device)) -- "
            "--total-num-mbufs 8192 --forward-mode macswap --stats-period 600")
        started = testpmd.wait_for_output("TX RS bit|Not all ports")
        assert started[0] == "TX RS bit", testpmd.output
        sent = int(sender.run(f"python3 /tmp/frames.py {mac_of(forwarder)} "
                              f"{BURSTS}").split()[0])
        forwarder.run("pkill -INT dpdk-testpmd")
        output = testpmd.wait()
    totals = output.partition("Accumulated forward statistics")[2]
    for direction in "RX", "TX":
        packets, dropped = map(int, re.search(
            rf"{direction}-packets: (\d+) +{direction}-dropped: (\d+)",
            totals).groups())
        assert packets >= sent and not dropped
    # A card without metadata registers gets this complaint too.
    assert set(re.findall(r"^mlx5_\w+: (.*)", output, re.MULTILINE)) <= {
        "No available register for sampler."}
