# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'adapter.c',
  'function.c',
  'snapshot.c',
  'transports.c',
)
