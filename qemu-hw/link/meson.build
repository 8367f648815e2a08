# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'cable.c',
  'capture.c',
  'local.c',
  'rendezvous.c',
  'ring.c',
  'shm.c',
  'stream.c',
  'tcp.c',
)
