#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# Runs a module of the hcavm package as root, with Debian's Python.
set -eu

if [ "$(id -u)" -ne 0 ]; then
    if ! command -v sudo >/dev/null; then
        echo "hca: set-up needs root: become root, or install sudo" >&2
        exit 125
    fi
    exec sudo HCA_CACHE="${HCA_CACHE:-}" "$0" "$@"
fi

if [ ! -x /usr/bin/python3 ]; then
    echo "hca: installing Debian packages: python3" >&2
    export DEBIAN_FRONTEND=noninteractive
    apt-get -qq update >&2 || :
    apt-get -qq install --no-install-recommends python3 >/dev/null || exit 125
fi

PYTHONPATH=$(dirname "$(readlink -f "$0")")
export PYTHONPATH
exec /usr/bin/python3 -P -s -m "$@"
