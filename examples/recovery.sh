#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Kills an adapter under traffic. The program must end with an error, and work
# again once the driver has brought the adapter back:
#   scripts/run-vm.sh --nodes 2 --share examples -- sh recovery.sh
set -e

# A dead adapter completes no work. With --watch the program reads asynchronous
# events, and so learns of it without waiting for a timeout.
traffic() {
    if [ "$HCA_NODE" = 1 ]; then
        hca-check --listen node1 --watch "$@" &
        until ss -ltn | grep -q :18600; do sleep 0.1; done
        hca-barrier
        wait $!
    else
        hca-barrier
        hca-check --connect node1 --watch "$@"
    fi
}

traffic --until /tmp/never >/tmp/progress 2>&1 &
until grep -qs "round 1" /tmp/progress; do sleep 0.1; done
if [ "$HCA_NODE" = 2 ]; then
    hca-ctl fatal
    if wait $!; then
        echo "the program did not notice" >&2
        exit 1
    fi
    hca-setup restore
fi
hca-barrier

# Its peer may still be waiting for an answer.
pkill hca-check || :
wait
traffic --rounds 1
echo passed
