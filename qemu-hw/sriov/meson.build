# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files(
  'alias_guid.c',
  'cm_ids.c',
  'shared_gsi.c',
  'vf.c',
)
