# SPDX-License-Identifier: GPL-2.0-or-later
# The adapter library, for the standalone build and for QEMU's alike.
hca_includes = include_directories('.', '../firmware-spec/include')
hca_sources = []

layers = [
  'base', 'wire', 'tcp', 'link', 'mad', 'core', 'model', 'control',
]
foreach layer : layers
  subdir(layer)
endforeach
