# SPDX-License-Identifier: GPL-2.0-or-later
"""The kvm stage. Nested KVM is slow, so its tests share few boots."""

import os
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
from checker import check_traffic
from endless import Traffic, between_pfs
from functions import PF, check, isolated, leave_namespaces, set_vfs
from harness import eventually
from hcavm.run.migration import migrate
from hotplug import health, restore
from parallel import copy_to_blue_flame, share_queues
from test_middleware import ucx_perftest

# Enough doorbells for a page to get its ioeventfd.
TRAFFIC = "--rounds 8 --max-size 20000"
MODES = {"polling": "", "events": "--events"}
# With "auto", it would depend on the host's load whether ioeventfds are used.
ON_THREAD = {"doorbells": "iothread"}


def under_kvm(**options):
    """The search for further PCI buses would take 16,000 exits."""
    return pytest.mark.cluster(accel="kvm", cpus=2, append=("pci=lastbus=0",),
                               **options)


def on(*models):
    hca = {**ON_THREAD, "vfs": "1"}
    clusters = {
        "native": under_kvm(hca=hca),
        "cx4": under_kvm(hca=hca, models=("cx4",), packages=("ucx-utils",))}
    return pytest.mark.parametrize("model", [
        pytest.param(model, marks=[clusters[model], pytest.mark.full])
        for model in models])


on_each_model = on("native", "cx4")
# Starting opensm, or saving a snapshot, would take a quarter of the time.
ONE_NODE = under_kvm(nodes=1, link="roce", hca=ON_THREAD, cold=True)


@pytest.fixture
def from_snapshot(cluster_pool, cluster_options):
    if not cluster_pool.get(cluster_options).vms.resumed:
        cluster_pool.stop()


@contextmanager
def past_qemu(*nodes, interrupts=True):
    """KVM itself must carry doorbells to the adapter, and interrupts back."""
    names = ["ioeventfd-doorbells", *["irqfd-interrupts"] * interrupts]
    before = {(node, name): node.device_property(name)
              for node in nodes for name in names}
    yield
    for (node, name), old in before.items():
        gained = node.device_property(name) - old
        print(f"{node.name}: {gained} {name}")
        assert gained > 0, f"{node.name} had no {name}"


def assert_works(cluster):
    cluster.end_jobs()
    for node in cluster:
        node.run("ip neighbour flush all")
    with past_qemu(*cluster):
        check_traffic(*cluster, f"{TRAFFIC} --events")


@ONE_NODE
def test_one_node(cluster):
    node, = cluster
    assert node.qmp("query-kvm")["enabled"]
    with past_qemu(node):
        for mode in ("poll", "events"):
            share_queues(node, mode, 300)


@ONE_NODE
def test_no_interrupt_once_msix_is_off(cluster):
    """No vector is masked, so nothing tells KVM."""
    def interrupts_of_an_event():
        before = node.device_property("irqfd-interrupts")
        node.inject("event port-active port=1")
        return node.device_property("irqfd-interrupts") - before

    node, = cluster
    eventually(lambda: interrupts_of_an_event() > 0, True)
    node.run(f"setpci -s {Path(PF).name} CAP_MSIX+2.w=0:8000")
    cluster.spent = True
    assert interrupts_of_an_event() == 0


@on_each_model
@pytest.mark.parametrize("mode", MODES)
def test_traffic(cluster, model, mode):
    assert all(node.qmp("query-kvm")["enabled"] for node in cluster)
    with past_qemu(*cluster, interrupts=mode == "events"):
        check_traffic(*cluster, f"{TRAFFIC} {MODES[mode]}")


@on("cx4")
def test_vector_stores_reach_blue_flame(cluster, model):
    copy_to_blue_flame(cluster[0])


@on("cx4")
def test_store_that_nobody_emulates_ends_only_its_program(cluster, model):
    job = cluster[0].attempt("hca-blueflame masked; exit")
    assert job.status == 128 + signal.SIGILL


@on_each_model
def test_threads_share_queues(cluster, model):
    share_queues(cluster[0], "events", 1000)


@on_each_model
def test_vfs(cluster, model):
    for node in cluster:
        set_vfs(node, 1)
    vfs = [isolated(node, 0)[0] for node in cluster]
    with past_qemu(*cluster):
        check(vfs, options=TRAFFIC)
    for node in cluster:
        leave_namespaces(node)
        set_vfs(node, 0)


@on_each_model
@pytest.mark.breaks("dma-reach", "doorbell-access", "queue-address")
def test_reset_under_traffic(cluster, model):
    """mlx5 does not hear of a reset, and goes on until it notices."""
    node = cluster[1]
    recoveries = health(node)["recover"] + (model == "cx4")
    Traffic(between_pfs(cluster), options="--max-size 20000")
    node.write(f"{PF}/reset", "1")
    cluster.end_jobs()
    eventually(lambda: health(node)["recover"], recoveries)
    restore(node)
    assert_works(cluster)


@on_each_model
def test_migration_to_the_default_policy(cluster, model):
    node = cluster[1]
    before = node.device_property("ioeventfd-doorbells")
    traffic = Traffic(between_pfs(cluster), options="--max-size 20000")
    eventually(lambda: node.device_property("ioeventfd-doorbells") > before,
               True)
    migrate(node.vm, [word.replace(",doorbells=iothread", "")
                      for word in node.vm.command])
    cluster.spent = True
    assert node.device_property("doorbells") == "auto"
    traffic.finish()
    for mode in MODES.values():
        check_traffic(*cluster, f"{TRAFFIC} {mode}")
    assert node.device_property("irqfd-interrupts")
    if len(os.sched_getaffinity(0)) <= len(cluster.nodes):  # None is spare.
        assert not node.device_property("ioeventfd-doorbells")


@on_each_model
def test_resuming(from_snapshot, cluster, model):
    assert cluster.vms.resumed
    assert_works(cluster)


@on("cx4")
def test_ucx(cluster, model):
    ucx_perftest(cluster, "rc_mlx5", "am_lat -D short", 32)
