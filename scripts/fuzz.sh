#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Runs each fuzzer for a while. See --help.
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.dev.fuzz "$@"
