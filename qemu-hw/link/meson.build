hca_sources += files('local.c', 'rendezvous.c', 'ring.c', 'shm.c')
