# SPDX-License-Identifier: GPL-2.0-or-later
"""hca-rping's verdict rests on the checked pings, not on rping's status."""

import subprocess

from harness import cm_listening

# Orders rping's threads as a busy machine may: the one that has acknowledged
# the last event asks for the next only after the other has closed the channel.
UNLUCKY_ORDER = r"""
#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>
#define REAL(name) ((int (*)(void *))dlsym(RTLD_NEXT, name))
enum { DISCONNECTED = 10 };
struct event { void *id, *listen_id; int type; };
static _Atomic int disconnected, closed;

int rdma_ack_cm_event(struct event *event)
{
    int last = event->type == DISCONNECTED;
    int result = REAL("rdma_ack_cm_event")(event);

    for (disconnected = last; last && !closed;) sched_yield();
    return result;
}

int rdma_disconnect(void *id)
{
    int result = REAL("rdma_disconnect")(id);

    while (!disconnected) sched_yield();
    return result;
}

void rdma_destroy_event_channel(void *channel)
{
    REAL("rdma_destroy_event_channel")(channel);
    closed = disconnected; /* The library closes one of its own at first. */
    if (closed) pause();
}
"""


def run_both(cluster, server, client):
    listener = cluster[0].start(f"{server} -s")
    listener.wait_until(cm_listening())
    caller = cluster[1].attempt(f"{client} -c -a node1")
    listener.wait(check=False)
    return listener, caller


def test_race_at_exit_is_no_failure(cluster, tmp_path):
    library = tmp_path / "order.so"
    subprocess.run(["gcc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", library,
                    "-xc", "-"], input=UNLUCKY_ORDER, text=True, check=True)
    for node in cluster:
        node.upload(library, "/tmp/order.so")
    for program, status in (("rping", 255), ("hca-rping", 0)):
        command = f"LD_PRELOAD=/tmp/order.so {program} -V -v -C 10"
        for job in run_both(cluster, command, command):
            assert "rdma_get_cm_event: Bad file descriptor" in job.output
            assert job.output.count("ping data: rdma-ping-") == 10
            assert job.status == status


def test_too_few_pings_fail(cluster):
    server, client = run_both(cluster, "hca-rping -C 5", "hca-rping -C 4")
    assert (client.status, server.status) == (0, 1)
    assert "ok: pings=4" in client.output
    assert "4 of 5 pings passed" in server.output


def test_wrong_last_ping_fails(cluster):
    cluster[0].inject("corrupt-data opcode=write type=rc nth=5")
    _, client = run_both(cluster, "hca-rping -C 5", "hca-rping -C 5")
    assert client.status == 1 and "data mismatch" in client.output
    assert "4 of 5 pings passed" in client.output
