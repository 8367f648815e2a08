hca_sources += files('alarm.c', 'machine.c', 'table.c')
