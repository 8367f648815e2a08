# SPDX-License-Identifier: GPL-2.0-or-later
# The adapter library, for the standalone build and for QEMU's alike.
hca_includes = include_directories('.', '../firmware-spec/include')
hca_sources = []

foreach layer : ['base', 'wire', 'link', 'mad', 'core', 'native', 'control']
  subdir(layer)
endforeach
