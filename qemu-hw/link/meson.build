# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'backlog.c',
  'cable.c',
  'capture.c',
  'converter.c',
  'inet.c',
  'link.c',
  'link_migration.c',
  'link_socket.c',
  'local.c',
  'paused_peers.c',
  'ring.c',
  'ring_snapshot.c',
  'shm.c',
  'shortcut.c',
  'shortcut_link.c',
  'stream.c',
)
