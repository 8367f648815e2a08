# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'connection.c',
  'endpoint.c',
  'handshake.c',
  'rdmap_in.c',
  'rdmap_out.c',
  'rnic.c',
  'snapshot.c',
  'transport.c',
)
subdir('tcp')
