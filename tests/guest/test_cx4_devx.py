# SPDX-License-Identifier: GPL-2.0-or-later
"""Objects that processes make themselves."""

import cx4
from harness import eventually
from hcavm.dev import middleware
from hcavm.run.migration import migrate
from programs import install


def is_connected(node):
    return any(row["type"].startswith(("rc", "dc"))
               for row in node.show("qps"))


@cx4.INFINIBAND
def test_ucx_is_migrated_and_then_killed(cluster):
    """Objects that are destroyed in the wrong order would break a rule."""
    target, initiator = cluster
    install(cluster, middleware.program("ucx"))
    job = target.start(
        "cd $(mktemp -d) && mkfifo replies && "
        f"while hca-on {initiator.name} hca-ucx initiator ucp <replies | "
        "hca-ucx target ucp >replies; do :; done")
    for node in cluster:
        eventually(lambda: is_connected(target), True)
        rounds = job.output.count("all equal") + 1
        migrate(node.vm)
        job.wait_for_output(f"(?s)(all equal.*){{{rounds}}}")
    eventually(lambda: is_connected(target), True)
    cluster.end_jobs()
    eventually(lambda: is_connected(target), False)
