# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests whose CPUs run at the same time."""

from pathlib import Path

import pytest
from functions import check, isolated
from harness import eventually
from hcavm.dev import nested
from parallel import copy_to_blue_flame, share_queues

CPUS = 4
ON = {model: pytest.mark.cluster(nodes=1, cpus=CPUS, vfs=2, models=(model,))
      for model in ("native", "cx4")}
on_each_model = pytest.mark.parametrize("model", [
    pytest.param(model, marks=marker) for model, marker in ON.items()])


def ticks_of(node, thread):
    status = Path(f"/proc/{node.vm.pid}/task/{thread}/stat").read_text()
    return sum(map(int, status.rpartition(")")[2].split()[11:13]))


@ON["native"]
def test_each_cpu_has_a_host_thread(cluster):
    node, = cluster
    threads = [cpu["thread-id"] for cpu in node.qmp("query-cpus-fast")]
    assert len(set(threads)) == CPUS

    def busiest(before):
        gained = [ticks_of(node, thread) - ticks
                  for thread, ticks in zip(threads, before)]
        return gained.index(max(gained)) if max(gained) > 20 else None

    for cpu in range(CPUS):
        job = node.start(f"taskset -c {cpu} sh -c 'echo on; while :; do :; "
                         "done'")
        job.wait_for_output("on")
        before = [ticks_of(node, thread) for thread in threads]
        eventually(lambda: busiest(before), cpu)
        job.kill()


@on_each_model
@pytest.mark.parametrize("mode", ["poll", "events"])
@pytest.mark.parametrize("messages", [
    20_000, pytest.param(500_000, marks=pytest.mark.full)])
def test_threads_share_queues(cluster, model, mode, messages):
    share_queues(cluster[0], mode, messages)


@on_each_model
def test_vfs_carry_traffic_on_all_cpus(cluster, model):
    check(isolated(cluster[0], 0, 1), options=f"--threads {CPUS}")


@ON["cx4"]
def test_vector_stores_reach_blue_flame(cluster):
    copy_to_blue_flame(cluster[0])


@pytest.mark.full
@pytest.mark.cluster(nodes=1, cpus=2, link="roce", accel="tcg", cold=True,
                     qemu_args=("-cpu", nested.CPU))
def test_nested_guest_outlives_another_cpus_fpu(cluster):
    cluster[0].run("modprobe kvm_amd && hca-nested")
