#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Boots guests with the adapter, and runs a command or a shell. See --help.
# The user's PATH and LD_LIBRARY_PATH may lead into a share.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HCA_CALLED_AS="$0"
unset LD_LIBRARY_PATH
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.run "$@"
