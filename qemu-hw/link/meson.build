# SPDX-License-Identifier: GPL-2.0-or-later
hca_sources += files('local.c', 'rendezvous.c', 'ring.c', 'shm.c')
