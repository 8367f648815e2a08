# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own tests, unmodified, judge the verbs."""

import configparser
import re
from pathlib import Path

import cx4
import pytest
from protocols import guests

HERE = Path(__file__).parent
TOTAL = 182
LEAST_PASSES = 159
TIMEOUT = 1800
ROCE_GIDS = {"v1": 2, "v2-ipv4": 3, "v2-ipv6": 5}
SAMPLE = {
    "test_atomic.AtomicTest.test_atomic_cmp_and_swap",
    "test_cq_events.CqEventsTestCase.test_cq_events_ud",
    "test_device.DeviceTest.test_query_gid_table",
    "test_qpex.QpExTestCase.test_qp_ex_rc_rdma_read",
    "test_qpex.QpExTestCase.test_qp_ex_xrc_send",
    "test_rdmacm.CMTestCase.test_rdmacm_async_multicast_traffic",
    "test_rdmacm.CMTestCase.test_rdmacm_sync_traffic"}
# It takes a QP's next completion for a send's: see docs/reference/strict.md.
ASSUMES_ORDER = (
    "test_tag_matching.TMTest.test_tm_rndv",
    "pyverbs.pyverbs_error.PyverbsError: CQE validation failure: opcode "
    "expected value: 128, received 0")
on_roce = guests(link="roce", vfs="2")
WITH_SCAPY = pytest.mark.cluster(models=("cx4",), packages=("python3-scapy",))


def listed_skips(*sections):
    skips = configparser.ConfigParser(allow_no_value=True)
    skips.optionxform = str
    skips.read(HERE / "rdma_core_skips.txt")
    return {name for section in sections for name in skips[section]}


def run_suite(node, gid, names=()):
    """Returns the names of the tests that passed, and of those skipped."""
    node.write("/tmp/runner.py", (HERE / "rdma_core_runner.py").read_text())
    node.run("echo 8 >/proc/sys/vm/nr_hugepages")
    output = node.run(f"python3 /tmp/runner.py --dev {node.rdma_device} "
                      f"--port 1 --gid {gid} {' '.join(names)}", TIMEOUT)
    node.run("echo 0 >/proc/sys/vm/nr_hugepages")

    results = {"pass": {}, "skip": {}, "fail": {}}
    for outcome, name, reason in re.findall(r"^RESULT (\w+) (\S+) (.*)$",
                                            output, re.MULTILINE):
        results[outcome][name] = reason
    print({outcome: len(names) for outcome, names in results.items()})
    excused = {name for name, reason in results["fail"].items()
               if node.cluster.options.strict
               and (name, reason) == ASSUMES_ORDER}
    assert set(results["fail"]) == excused, results["fail"]
    return set(results["pass"]) | excused, set(results["skip"])


def check_whole_suite(node, gid, skips, least=LEAST_PASSES):
    passed, skipped = run_suite(node, gid)
    assert skipped == skips
    assert len(passed) + len(skipped) == TOTAL
    assert len(passed) >= least


@pytest.mark.cluster(nodes=1)
def test_rdma_core_suite(cluster):
    check_whole_suite(cluster[0], 0, listed_skips("infiniband", "any"))


@on_roce
def test_rdma_core_sample_on_roce(cluster):
    """All that only Ethernet can pass, and a few of the others."""
    names = listed_skips("infiniband") | SAMPLE
    passed, _ = run_suite(cluster[0], ROCE_GIDS["v2-ipv4"], sorted(names))
    assert passed >= names


@on_roce
@pytest.mark.full
@pytest.mark.parametrize("gid", ROCE_GIDS)
def test_rdma_core_suite_on_roce(cluster, gid):
    check_whole_suite(cluster[0], ROCE_GIDS[gid], listed_skips("any"))


@cx4.ROCE_WITH_NATIVE
def test_rdma_core_suite_on_cx4_with_roce(cluster):
    check_whole_suite(cluster[0], ROCE_GIDS["v2-ipv4"],
                      listed_skips("any", "cx4", "cx4-on-roce"), least=163)


@cx4.INFINIBAND
@pytest.mark.full
def test_rdma_core_suite_on_cx4(cluster):
    check_whole_suite(cluster[0], 0, listed_skips("infiniband", "any", "cx4"),
                      least=155)


@pytest.mark.parametrize("module, count", [
    pytest.param("test_mlx5_cq", 9, marks=cx4.INFINIBAND),
    pytest.param("test_mlx5_dc", 8, marks=cx4.INFINIBAND),
    pytest.param("test_mlx5_dm_ops", 2, marks=cx4.INFINIBAND),
    pytest.param("test_mlx5_pp", 1, marks=cx4.ROCE_WITH_NATIVE),
    pytest.param("test_mlx5_mkey", 12, marks=cx4.INFINIBAND),
    pytest.param("test_mlx5_uar", 1, marks=cx4.INFINIBAND),
    pytest.param("test_mlx5_devx", 3, marks=[pytest.mark.full, WITH_SCAPY])])
def test_rdma_core_direct_verbs_on_cx4(cluster, module, count):
    passed, skipped = run_suite(cluster[0], 0, [module])
    assert skipped == {name for name in listed_skips("mlx5")
                       if name.startswith(f"{module}.")}
    assert len(passed) + len(skipped) == count
