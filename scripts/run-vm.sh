#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Boots guests with the adapter, and runs a command or a shell. See --help.
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.launch "$@"
