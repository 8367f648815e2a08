#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Measures the adapter and Soft-RoCE between two guests. See --help.
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.dev.bench "$@"
