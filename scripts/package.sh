#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Builds Debian packages, or installs what the host's would hold. See --help.
exec "$(dirname "$(readlink -f "$0")")/python.sh" hcavm.build.package "$@"
