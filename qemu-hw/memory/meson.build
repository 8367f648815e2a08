# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'access.c',
  'diagnosis.c',
  'integrity.c',
  'key.c',
  'key_snapshot.c',
  'mutable_key.c',
  'on_demand.c',
)
