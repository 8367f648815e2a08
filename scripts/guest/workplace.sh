#!/bin/sh
# SPDX-License-Identifier: GPL-2.0-or-later
# The steps of hca-setup that bring the user's files and settings. They leave
# in /run/hca what the agent gives each command (see agent/workplace.c).

ROOT=/run/hca/root
OURS=/proc/1/root/usr/local/lib/hca

# A snapshot has them loaded, so that each run has only to mount.
step_mount_modules() {
    modprobe -qa 9p 9pnet_virtio || :
}

# $1 is TAG:live|copy:ro|rw:PATH.
step_mount() {
    path=${1#*:*:*:} words=${1%:"${1#*:*:*:}"}
    root=/
    [ ! -e $ROOT ] || root=$ROOT
    # shellcheck disable=SC2086 # To split it.
    (IFS=: && exec chroot $root $OURS/hca-mount $words "$path")
}

# $1 is NAME=VALUE.
step_env() {
    printf '%s\0' "$1" >>/run/hca/environment
}

# Through a pipe, as the kernel refuses a file that the host's user would own.
# It waits for the pipe's end, so the dump is whole before the run is over.
step_core_dumps() {
    $OURS/hca-mount cores live rw /run/hca/cores
    # With the time, as each run gives out the same process IDs.
    echo "|$OURS/hca-keep-core core.node$HCA_NODE.%e.%p.%t" \
        >/proc/sys/kernel/core_pattern
    echo 1024 >/proc/sys/kernel/core_pipe_limit
}

# $1 is directory or disk. The host lets neither be written.
step_root() {
    home=/var/lib/hca/root
    mkdir -p $home/given $home/changes $home/work $home/both
    if [ "$1" = disk ]; then
        disk=$(grep -lx hca-user-root /sys/block/*/serial | cut -d/ -f4)
        mount -t squashfs -o ro "/dev/$disk" $home/given
    else
        mount -t 9p root $home/given -o \
            ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose,noxattr
    fi
    mount -t overlay root $home/both -o \
        lowerdir=$home/given,upperdir=$home/changes,workdir=$home/work
    mkdir -p $home/both/proc
    mount -t proc proc $home/both/proc
    chroot $home/both $OURS/hca-furnish
    ln -s $home/both $ROOT
}
