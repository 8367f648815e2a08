# SPDX-License-Identifier: GPL-2.0-or-later
"""The tools of UCX and libfabric, on verbs and not on TCP over IPoIB."""

import cx4
import pytest
from harness import tcp_listening
from protocols import carried_by_rdma, guests

UCX_PORT = 13337
LIBFABRIC_PORT = 47592
UCX_MESSAGES = 200
# It writes its sentinel into a buffer that earlier puts are still sending.
REUSES_SOURCE = pytest.mark.finds("source-changed")


def ucx_perftest(cluster, transport, test, size):
    # Without -P 0, and off a terminal, it expects to be run by mpirun.
    command = (f"ucx_perftest -P 0 -d {cluster[0].rdma_device}:1 "
               f"-x {transport} -t {test} -s {size} -n {UCX_MESSAGES} -w 10")
    _, output = cluster.pair(command, f"{command} node1",
                             tcp_listening(UCX_PORT))
    assert "Final:" in output


@pytest.mark.parametrize("transport, test, size", [
    pytest.param("rc_verbs", "am_lat -D bcopy", 2001, marks=guests()),
    pytest.param("rc_verbs", "put_bw -D zcopy", 65537,
                 marks=[guests(), REUSES_SOURCE]),
    pytest.param("ud_verbs", "am_lat -D bcopy", 2001, marks=guests()),
    pytest.param("ud_verbs", "am_lat -D bcopy", 1001,
                 marks=guests("roce", vfs="2"), id="ud_verbs-on-roce"),
])
def test_ucx_perftest(cluster, transport, test, size):
    with carried_by_rdma(cluster[0], received=UCX_MESSAGES * size):
        ucx_perftest(cluster, transport, test, size)


@cx4.INFINIBAND
@pytest.mark.parametrize("transport, test, size", [
    ("rc_mlx5", "am_lat -D short", 32),  # by BlueFlame
    pytest.param("rc_mlx5", "put_bw -D zcopy", 65537, marks=REUSES_SOURCE),
    ("rc_verbs", "fadd", 8),
    ("dc_mlx5", "am_lat -D bcopy", 2001),
    ("ud_mlx5", "am_lat -D bcopy", 2001),
])
def test_ucx_perftest_on_cx4(cluster, transport, test, size):
    ucx_perftest(cluster, transport, test, size)


@guests()
@pytest.mark.parametrize("endpoint, size", [
    ("msg", 65537), ("rdm", 65537), ("dgram", 2001)])
def test_fi_pingpong(cluster, endpoint, size):
    count = 50
    command = f"fi_pingpong -p verbs -e {endpoint} -c -S {size} -I {count}"
    with carried_by_rdma(cluster[0], received=count * size, sent=count * size):
        cluster.pair(command, f"{command} node1",
                     tcp_listening(LIBFABRIC_PORT))
