# SPDX-License-Identifier: GPL-2.0-or-later
# The including build sets lwip_root, as seen from this directory.
hca_includes = [
  hca_includes,
  include_directories('port'),
  include_directories(lwip_root / 'include', is_system: true),
]
hca_sources += files('instance.c', 'tcp.c')
foreach name : ['def', 'mem', 'memp', 'pbuf', 'tcp', 'tcp_in', 'tcp_out']
  hca_sources += files(lwip_root / 'core' / name + '.c')
endforeach
