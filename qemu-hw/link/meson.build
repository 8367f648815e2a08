# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'absence.c',
  'backlog.c',
  'cable.c',
  'capture.c',
  'converter.c',
  'handover.c',
  'inet.c',
  'link.c',
  'local.c',
  'rendezvous.c',
  'ring.c',
  'ring_snapshot.c',
  'shm.c',
  'stream.c',
)
