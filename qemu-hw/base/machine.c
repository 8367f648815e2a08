/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "base/machine.h"

void hca_log(HcaMachine *m, HcaLogKind kind, const char *format, ...)
{
    char line[256];
    va_list arguments;

    va_start(arguments, format);
    g_vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    m->log(m, kind, line);
}
