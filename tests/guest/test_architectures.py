# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests on arm64 and POWER, with their own kind and with x86-64."""

import pytest
import test_cx4_traffic as connectx
import test_ipoib
import test_traffic
import test_verbs
from functions import check, isolated, rping
from hcavm.run.migration import migrate
from launcher import run_vm
from protocols import MIB
from scenarios import run_scenario
from test_rdma_core import check_whole_suite, listed_skips
from test_traffic import OPERATIONS
from transfers import send_datagrams, send_stream

# Each architecture's first guest takes ten minutes to build.
pytestmark = pytest.mark.full

MACHINES = {"arm64": "aarch64", "ppc64el": "ppc64le"}
PAGE_SIZES = {"arm64": 4096, "ppc64el": 65536}
# Debian's kernels lack system call dispatch, and that for POWER udmabuf too.
BEYOND_THE_KERNEL = {"arm64": ["process/no-system-calls"],
                     "ppc64el": ["process/no-system-calls", "memory/dma-buf"]}


def guests(*architectures, **fields):
    return pytest.mark.cluster(architectures=architectures, iommu=True,
                               packages=("socat",), **fields)


def on_each(**fields):
    return pytest.mark.parametrize("arch", [
        pytest.param(arch, marks=guests(arch, **fields)) for arch in MACHINES])


@on_each()
def test_guest_is_of_its_architecture(cluster, arch):
    assert cluster[0].run("uname -m; getconf PAGESIZE").split() == [
        MACHINES[arch], str(PAGE_SIZES[arch])]
    cluster[0].run("ls -d /sys/class/infiniband/*/device/iommu_group/")


@on_each()
@pytest.mark.parametrize("interface", test_traffic.INTERFACES)
@pytest.mark.parametrize("transport", OPERATIONS)
def test_every_operation(cluster, arch, transport, interface):
    test_traffic.test_every_operation(cluster, transport, interface)


@on_each()
def test_rping(cluster, arch):
    connectx.test_rping(cluster, arch)


@on_each()
def test_ip_over_infiniband(cluster, arch):
    # In connected mode, a socket is charged two pages for each datagram.
    cluster[0].write("/proc/sys/net/core/rmem_max", str(4 * MIB))
    test_ipoib.test_datagram_mode(cluster, 4)
    test_ipoib.test_connected_mode(cluster, 6)


@on_each()
def test_rdma_core_suite(cluster, arch):
    check_whole_suite(cluster[0], 0, listed_skips("infiniband", "any"))


@pytest.mark.parametrize("arch, name", [
    pytest.param(arch, name, marks=guests(arch, nodes=1, cpus=2))
    for arch in MACHINES for name in test_verbs.PLAIN_SCENARIOS
    if name not in BEYOND_THE_KERNEL[arch]])
def test_scenario(cluster, arch, name):
    run_scenario(cluster[0], name)


@guests("arm64", vfs=2)
def test_virtual_functions(cluster):
    pairs = list(zip(*(isolated(node, 0, 1) for node in cluster)))
    check(*pairs)
    rping(*pairs)


@pytest.mark.parametrize("arch", [
    pytest.param(arch, marks=guests("amd64", arch, link="roce"))
    for arch in MACHINES])
def test_mixed_pair(cluster, arch):
    assert [node.run("uname -m").strip() for node in cluster] == [
        "x86_64", MACHINES[arch]]
    connectx.test_checked_traffic(cluster, arch)
    connectx.test_rping(cluster, arch)
    send_stream(*cluster[::-1], "10.11.1.2")
    send_datagrams(*cluster[::-1], "10.11.1.2", 1999)


@on_each(models=("cx4", "cx3"))
def test_stock_drivers(cluster, arch):
    connectx.test_checked_traffic(cluster, arch)
    connectx.test_rping(cluster, arch)
    send_stream(*cluster, "10.11.1.1")


@pytest.mark.parametrize("arch", MACHINES)
def test_share_and_snapshot(no_cluster, scratch, arch):
    """The second run resumes, so its kernel has the first one's boot."""
    (share := scratch / "share").mkdir()
    (share / "given").write_text("from the host\n")
    script = ("taskset 2 sleep 0.1 && hca-check --ops all >/dev/null && "
              "cp given taken && dmesg | grep -m1 'Run /init'")
    runs = [run_vm("--arch", arch, "--cpus", 2, "--share", share,
                   "--timeout", 300, "--", "sh", "-c", script)
            for _ in range(2)]
    assert [(run.returncode, run.stdout) for run in runs] == [
        (0, runs[0].stdout)] * 2, runs
    assert (share / "taken").read_text() == "from the host\n"


@on_each(nodes=1, cpus=2, link="roce")
def test_pending_interrupts_outlive_migration(cluster, arch):
    """Two CPUs that wake each other often have one on its way."""
    node, = cluster
    node.start("mkfifo /run/ball; (echo; taskset 1 cat /run/ball) | "
               "taskset 2 cat >/run/ball")
    node.wait_until("[ $(pgrep -cx cat) = 2 ]")
    switches = "awk '/^voluntary/ { print $2 }' /proc/$(pgrep -nx cat)/status"
    for _ in range(20):
        migrate(node.vm)
        node.wait_until(f"[ $({switches}) -gt {int(node.run(switches))} ]")
