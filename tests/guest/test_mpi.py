# SPDX-License-Identifier: GPL-2.0-or-later
"""Open MPI and MPICH, started by a plain mpirun, with checked values."""

import cx4
import pytest
from hcavm.dev import middleware
from programs import UCX_COMPLAINT, counting, install
from protocols import MIB, carried_by_rdma, guests

# Less than the job's collectives alone move.
EACH_WAY = 6 * MIB
FULL = pytest.mark.full


def run_job(cluster, kind):
    program = middleware.program(kind)
    install(cluster, program)
    with carried_by_rdma(cluster[0], received=EACH_WAY, sent=EACH_WAY):
        output = cluster[0].run(f"mpirun --host node1,node2 {program.name}")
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
    with counting(cluster[0]) as counters:
        run_job(cluster, "openmpi")
    assert counters["rx_write_requests"] and counters["rx_read_requests"]
    assert counters["rx_atomic_requests"] or model == "native"


@FULL
@pytest.mark.parametrize("model, link", [
    pytest.param(model, link, marks=pytest.mark.cluster(
        packages=("mpich",), models=(model,), link=link))
    for model in ("native", "cx4") for link in ("infiniband", "roce")])
def test_mpich(cluster, model, link):
    with counting(cluster[0]) as counters:
        run_job(cluster, "mpich")
    assert counters["rx_write_requests"] and counters["rx_read_requests"]
