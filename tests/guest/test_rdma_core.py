# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own vendor-neutral tests, unmodified, judge the verbs."""

import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
TOTAL = 182
LEAST_PASSES = 152
TIMEOUT = 1800


def expected_skips():
    lines = (HERE / "rdma_core_skips.txt").read_text().splitlines()
    return {line for line in lines if line and not line.startswith("#")}


@pytest.mark.cluster(nodes=1)
def test_rdma_core_suite(cluster):
    node = cluster[0]
    node.write("/tmp/runner.py", (HERE / "rdma_core_runner.py").read_text())
    node.run("echo 8 >/proc/sys/vm/nr_hugepages")
    output = node.run("python3 /tmp/runner.py --dev hca_0 --port 1 --gid 0",
                      TIMEOUT)
    node.run("echo 0 >/proc/sys/vm/nr_hugepages")

    results = {"pass": {}, "skip": {}, "fail": {}}
    for outcome, name, reason in re.findall(r"^RESULT (\w+) (\S+) (.*)$",
                                            output, re.MULTILINE):
        results[outcome][name] = reason
    print({outcome: len(names) for outcome, names in results.items()})
    assert not results["fail"]
    assert set(results["skip"]) == expected_skips()
    assert len(results["pass"]) + len(results["skip"]) == TOTAL
    assert len(results["pass"]) >= LEAST_PASSES
