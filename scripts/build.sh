#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Builds parts of the project into the cache. See --help.
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.build "$@"
