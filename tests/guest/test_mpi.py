# SPDX-License-Identifier: GPL-2.0-or-later
"""Open MPI and MPICH, started as the manual says, with checked values."""

import cx4
import pytest
from hcavm.dev import middleware
from programs import UCX_COMPLAINT, counting, install
from protocols import MIB, carried_by_rdma, guests

# What mpirun calls in place of ssh.
REMOTE_SHELL = '#!/bin/sh\nnode=$1\nshift\nexec hca-on "$node" sh -c "$*"\n'
# Less than the job's collectives alone move.
EACH_WAY = 6 * MIB
FULL = pytest.mark.full


def run_job(cluster, kind, launcher):
    program = middleware.program(kind)
    install(cluster, program)
    for node in cluster:
        node.write("/tmp/remote-shell", REMOTE_SHELL)
        node.run("chmod +x /tmp/remote-shell")
    with carried_by_rdma(cluster[0], received=EACH_WAY, sent=EACH_WAY):
        output = cluster[0].run(f"{launcher} {program.name}")
    assert not UCX_COMPLAINT.search(output), output
    assert "rank 0 of 2 on node1: all equal" in output
    assert "rank 1 of 2 on node2: all equal" in output


@pytest.mark.parametrize("model, link", [
    pytest.param("native", "infiniband", marks=guests()),
    pytest.param("native", "roce", marks=[guests("roce", vfs="2"), FULL]),
    pytest.param("cx4", "infiniband", marks=[cx4.INFINIBAND, FULL]),
    pytest.param("cx4", "roce", marks=[cx4.ROCE, FULL]),
])
def test_open_mpi(cluster, model, link):
    # Only on mlx5 has UCX the remote flush that its default fence needs.
    fence = "-x UCX_FENCE_MODE=weak" * (model == "native")
    with counting(cluster[0]) as counters:
        run_job(cluster, "openmpi",
                "mpirun.openmpi --allow-run-as-root --host node1,node2 "
                "--prtemca plm_ssh_agent /tmp/remote-shell "
                f"--mca pml ucx --mca osc ucx {fence}")
    assert counters["rx_write_requests"] and counters["rx_read_requests"]
    assert counters["rx_atomic_requests"] or model == "native"


@FULL
@pytest.mark.parametrize("model, link", [
    pytest.param(model, link, marks=pytest.mark.cluster(
        packages=("mpich",), models=(model,), link=link))
    for model in ("native", "cx4") for link in ("infiniband", "roce")])
def test_mpich(cluster, model, link):
    with counting(cluster[0]) as counters:
        run_job(cluster, "mpich", "mpirun.mpich -hosts node1,node2 "
                "-launcher rsh -launcher-exec /tmp/remote-shell")
    assert counters["rx_write_requests"] and counters["rx_read_requests"]
