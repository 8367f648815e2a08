#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Formats the C files that are named, or all of them.
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.dev.format "$@"
