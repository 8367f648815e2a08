#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Builds hello.c in the guests, and sends a message from node 2 to node 1:
#   scripts/run-vm.sh --nodes 2 --share examples --package gcc \
#       --package libc6-dev --package librdmacm-dev -- sh hello.sh
set -e

gcc -Wall -Wextra -Werror -o /tmp/hello hello.c -lrdmacm -libverbs
if [ "$HCA_NODE" = 1 ]; then
    /tmp/hello >/tmp/received &
    until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
    hca-barrier
    wait $!
    grep -x "hello from node2" /tmp/received
else
    hca-barrier
    /tmp/hello node1 "hello from node2"
fi
echo passed
