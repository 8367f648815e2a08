#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Shows each node's port, and measures RDMA writes from node 2 to node 1:
#   scripts/run-vm.sh --nodes 2 --share examples -- sh bandwidth.sh
set -e

ibv_devinfo | grep -E 'hca_id|state|port_lid'
if [ "$HCA_NODE" = 1 ]; then
    ib_write_bw --size 1M --iters 2000 -F >/dev/null &
    until ss -ltn | grep -q :18515; do sleep 0.1; done
    hca-barrier
    wait $!
else
    hca-barrier
    ib_write_bw --size 1M --iters 2000 -F node1
fi
