hca_sources += files('opcode.c', 'packet.c')
