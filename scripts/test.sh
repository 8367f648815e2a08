#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Runs lint, unit tests, qtests and guest tests. See --help.
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.dev.test "$@"
