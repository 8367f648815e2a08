hca_sources += files('ipoib.c', 'opcode.c', 'packet.c')
