# SPDX-License-Identifier: GPL-2.0-or-later
foreach transport : ['ib', 'iwarp', 'raw']
  subdir(transport)
endforeach
