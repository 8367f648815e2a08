# SPDX-License-Identifier: GPL-2.0-or-later
"""Checked traffic: hca-check on every transport and interface."""

import re

import pytest
from harness import tcp_listening

SENDS = {"send", "send-imm"}
WRITES = SENDS | {"write", "write-imm"}
BASIC = WRITES | {"read", "cmp-swap", "fetch-add", "fence"}
WINDOW_WRITES = {"mw1-write", "mw2-write"}
OPERATIONS = {
    "rc": BASIC | WINDOW_WRITES | {"mw1-read", "mw2-read", "send-inv"},
    "uc": WRITES | WINDOW_WRITES,
    "ud": SENDS,
    "xrc": BASIC,
}
# The newer interfaces go together, as in the programs that use them.
INTERFACES = {"classic": "", "extended": "--wr --cq-ex --seed 2"}


def operations_seen(output):
    assert re.match(r"(round \d+\n)*ok: ", output), output
    return set(re.findall(r"([\w-]+)=[1-9]", output)) - {"bytes"}


def between_nodes(cluster, options):
    """Returns the operations that both nodes received and found right."""
    outputs = cluster.pair(f"hca-check --listen node1 {options}",
                           f"hca-check --connect node1 {options}",
                           ready=tcp_listening(18600))
    return set.intersection(*map(operations_seen, outputs))


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize("transport", OPERATIONS)
def test_every_operation(cluster, transport, interface):
    expected = OPERATIONS[transport]
    if (transport, interface) == ("rc", "extended"):
        expected = expected | {"atomic-write", "flush"}
    options = f"--transport {transport} --ops all {INTERFACES[interface]}"
    assert between_nodes(cluster, options) == expected


@pytest.mark.parametrize("options, expected", [
    ("--srq --qps 8 --events", BASIC),
    ("--mtu 256 --max-size 300000 --grh", BASIC),
    ("--iova --ops all --seed 3", OPERATIONS["rc"]),
    ("--threads 4 --qps 16 --events --max-size 100000 --rounds 8", BASIC),
    ("--transport uc --srq --qps 4 --mtu 1024 --grh", WRITES),
    ("--transport ud --srq --qps 4 --grh --events", SENDS),
    ("--transport ud --multicast", SENDS),
    ("--transport xrc --qps 4 --events --iova", BASIC),
], ids=lambda value: value if isinstance(value, str) else "")
def test_variation(cluster, options, expected):
    assert between_nodes(cluster, options) == expected


def test_huge_pages(cluster):
    for node in cluster:
        node.write("/proc/sys/vm/nr_hugepages", "24")
    try:
        assert between_nodes(cluster, "--huge-pages") == BASIC
    finally:
        for node in cluster:
            node.write("/proc/sys/vm/nr_hugepages", "0")


@pytest.mark.cluster(nodes=1, cpus=2)
@pytest.mark.parametrize("transport", OPERATIONS)
def test_loopback(cluster, transport):
    output = cluster[0].run(f"hca-check --transport {transport} --ops all "
                            "--threads 2 --rounds 8 --max-size 1000001")
    assert operations_seen(output) == OPERATIONS[transport]


@pytest.mark.cluster(nodes=1, cpus=2)
@pytest.mark.parametrize("fault, report", [
    ("payload", "wrong byte"),
    ("guard", "guard byte 1 after"),
    ("drop", "wrong length"),
])
def test_checker_finds_a_fault(cluster, fault, report):
    job = cluster[0].attempt(
        f"hca-check --transport uc --ops send --srq --sabotage {fault}")
    assert job.status == 1 and report in job.output, str(job)


@pytest.mark.cluster(nodes=1, cpus=2)
@pytest.mark.parametrize("options, report", [
    ("--transport rd", "--transport takes rc|uc|ud|xrc"),
    ("--transport ud --ops read", "'read' is unknown, or needs another"),
    ("--qps 0", "--qps takes a number from 1"),
])
def test_checker_names_a_bad_option(cluster, options, report):
    job = cluster[0].attempt(f"hca-check {options}")
    assert job.status == 2 and report in job.output, str(job)


@pytest.mark.full
@pytest.mark.parametrize("transport", OPERATIONS)
def test_long_run(cluster, transport):
    options = f"--transport {transport} --ops all --qps 5 --rounds 400"
    assert between_nodes(cluster, options) == OPERATIONS[transport]


@pytest.mark.full
@pytest.mark.cluster(models=("rxe",))
def test_checker_agrees_with_soft_roce(cluster):
    """Soft-RoCE gets ibv_wr_* lists and the invalidation flag wrong."""
    windows = OPERATIONS["rc"] - BASIC - {"send-inv"}
    options = f"--ops basic,{','.join(sorted(windows))} --max-size 300000"
    assert between_nodes(cluster, options) == BASIC | windows
