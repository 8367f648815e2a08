# SPDX-License-Identifier: GPL-2.0-or-later
"""UCX, libfabric and Open MPI, on verbs and not on TCP over IPoIB."""

from pathlib import Path

import pytest
from harness import tcp_listening
from protocols import MIB, carried_by_rdma, guests

pytestmark = guests()

UCX_PORT = 13337
LIBFABRIC_PORT = 47592
# What mpirun calls in place of ssh.
REMOTE_SHELL = '#!/bin/sh\nnode=$1\nshift\nexec hca-on "$node" sh -c "$*"\n'


@pytest.mark.parametrize("transport, test, size", [
    ("rc_verbs", "am_lat -D bcopy", 2001),
    ("rc_verbs", "put_bw -D zcopy", 65537),
    ("ud_verbs", "am_lat -D bcopy", 2001),
])
def test_ucx_perftest(cluster, transport, test, size):
    count = 200
    # Without -P 0, and off a terminal, it expects to be run by mpirun.
    command = (f"ucx_perftest -P 0 -d hca_0:1 -x {transport} -t {test} "
               f"-s {size} -n {count} -w 10")
    with carried_by_rdma(cluster[0], received=count * size):
        _, output = cluster.pair(command, f"{command} node1",
                                 tcp_listening(UCX_PORT))
    assert "Final:" in output


@pytest.mark.parametrize("endpoint, size", [
    ("msg", 65537), ("rdm", 65537), ("dgram", 2001)])
def test_fi_pingpong(cluster, endpoint, size):
    count = 50
    command = f"fi_pingpong -p verbs -e {endpoint} -c -S {size} -I {count}"
    with carried_by_rdma(cluster[0], received=count * size, sent=count * size):
        cluster.pair(command, f"{command} node1",
                     tcp_listening(LIBFABRIC_PORT))


def test_open_mpi(cluster):
    # Inline, eager and rendezvous.
    sizes = (1, 101, 4097, 65537, 2 * MIB + 1)
    for node in cluster:
        node.write("/tmp/job.py",
                   Path(__file__).with_name("mpi_job.py").read_text())
        node.write("/tmp/remote-shell", REMOTE_SHELL)
        node.run("chmod +x /tmp/remote-shell")
    each_way = 2 * sum(sizes)
    with carried_by_rdma(cluster[0], received=each_way, sent=each_way):
        output = cluster[0].run(
            "mpirun --allow-run-as-root --host node1,node2 "
            "--prtemca plm_ssh_agent /tmp/remote-shell "
            "--mca pml ucx --mca pml_ucx_devices any "
            "-x UCX_TLS=rc_verbs,ud_verbs,self "
            f"python3 /tmp/job.py {' '.join(map(str, sizes))}")
    assert "rank 0 on node1: all equal" in output
    assert "rank 1 on node2: all equal" in output
