# SPDX-License-Identifier: GPL-2.0-or-later
"""The driver's parameters, and its use of interrupt vectors and memory."""

import re

import pytest

PARAMETERS = "/sys/module/hca/parameters"
CHECKSUMS = f"{PARAMETERS}/checksums"


def exchange_by_events(cluster):
    command = "ibv_rc_pingpong -e -n 50"
    for output in cluster.pair(command, f"{command} localhost"):
        assert "50 iters in" in output


def interrupts(node):
    """The interrupt of each of the driver's event queues."""
    return {name: line.split(":")[0].strip()
            for line in node.run("cat /proc/interrupts").splitlines()
            for name in re.findall(r"hca-(\w+)@", line)}


@pytest.mark.cluster(nodes=1)
def test_commands_with_checksums(cluster):
    cluster[0].run(f"echo Y >{CHECKSUMS}")
    exchange_by_events(cluster)
    assert cluster[0].run(f"cat {CHECKSUMS}; echo N >{CHECKSUMS}") == "Y\n"


@pytest.mark.cluster(nodes=1)
def test_queues_share_the_page_of_their_records(cluster):
    cluster[0].write("/tmp/queues.py", """
from pyverbs.cq import CQ
from pyverbs.device import Context
context = Context(name="hca_0")
queues = [CQ(context, 1) for _ in range(64)]
print(open("/proc/self/status").read())
""")
    status = cluster[0].run("python3 /tmp/queues.py")
    assert re.search(rf"VmPin:\s+{(64 + 1) * 4} kB", status), status


@pytest.mark.cluster(nodes=1, cpus=2)
def test_completion_vectors_are_spread_over_the_cpus(cluster):
    node = cluster[0]
    irqs = interrupts(node)
    assert len({irqs["async"], irqs["comp0"], irqs["comp1"]}) == 3
    cpus = [node.run(f"cat /proc/irq/{irqs[name]}/smp_affinity_list")
            for name in ("comp0", "comp1")]
    assert cpus == ["0\n", "1\n"]


@pytest.mark.cluster(nodes=1, hca={"vectors": "1"})
def test_one_vector_serves_all_event_queues(cluster):
    irqs = interrupts(cluster[0])
    assert set(irqs) == {"pages", "commands", "async", "comp0"}
    assert len(set(irqs.values())) == 1
    exchange_by_events(cluster)


@pytest.mark.cluster(nodes=1, sm=False, hca={"vectors": "2"})
@pytest.mark.breaks("dma-reach")
def test_an_adapter_that_lost_the_bus_is_recovered(cluster):
    node = cluster[0]
    node.run("setpci -d 1af4:10f0 COMMAND=0:4")
    assert node.attempt("ibv_devinfo").status
    node.wait_until("devlink health | grep 'healthy error 1 recover 1'")
    cluster.vms.set_up([node.vm], "native", "link", "sm", "active")
    exchange_by_events(cluster)
