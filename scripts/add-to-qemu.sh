#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Adds the device to a QEMU source tree, on any host. See --help.
PYTHONPATH=$(dirname "$(readlink -f "$0")") \
    exec python3 -B -m hcavm.build.add_to_qemu "$@"
