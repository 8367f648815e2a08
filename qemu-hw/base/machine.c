/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The library's log, with its rate limit. */
#include "base/machine.h"

bool hca_may_log(HcaMachine *m, int64_t *paid_at, unsigned burst)
{
    int64_t now = m->now(m, HCA_CLOCK_HOST);

    if (*paid_at - now >= burst * HCA_SECOND) {
        return false;
    }
    *paid_at = MAX(*paid_at, now) + HCA_SECOND;
    return true;
}

void hca_log(HcaMachine *m, HcaLogKind kind, const char *format, ...)
{
    char line[512];
    va_list arguments;

    if (!hca_may_log(m, &m->log_paid_at[kind], HCA_LOG_BURST)) {
        return;
    }
    va_start(arguments, format);
    g_vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    m->log(m, kind, line);
}
