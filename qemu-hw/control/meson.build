# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'events.c',
  'hardware.c',
  'inject.c',
  'kinds.c',
  'names.c',
  'rule.c',
  'settings.c',
  'show.c',
  'show_connections.c',
  'show_objects.c',
  'show_trouble.c',
  'snapshot.c',
  'summary.c',
)
