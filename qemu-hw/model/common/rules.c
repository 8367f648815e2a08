/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts and logs the rules that a driver breaks, with a rate limit. */
#include "model/common/rules.h"

#include "model/common/host.h"

#include <string.h>

/* Of each rule, so that one does not drown the others. */
#define LOG_BURST 200

#define RULE_NAME(identifier, name, text) name,
static const char *const names[] = { HCA_RULES(RULE_NAME) };

void hca_rule_broken(HcaHost *host, HcaRule rule, const char *format, ...)
{
    HcaMachine *machine = host->function.adapter->machine;
    char detail[160];
    va_list arguments;

    /* Once the function is cut off, failed DMA is not the driver's fault. */
    if (rule == HCA_RULE_DMA_REACH && host->function.bus != host->bus) {
        return;
    }
    host->rules.broken++;
    if (!hca_may_log(machine, &host->rules.paid_at[rule], LOG_BURST)) {
        return;
    }
    va_start(arguments, format);
    g_vsnprintf(detail, sizeof(detail), format, arguments);
    va_end(arguments);
    hca_log(machine, HCA_LOG_GUEST, "broken rule %s: %s", names[rule], detail);
}

void hca_rule_refuse_access(HcaHost *host, HcaRule rule, const char *access,
                            uint64_t offset, unsigned size)
{
    hca_rule_broken(host, rule, "%s of %u bytes at 0x%" G_GINT64_MODIFIER "x",
                    access, size, offset);
}

void hca_rule_refuse_eq_doorbell(HcaHost *host, uint32_t value)
{
    hca_rule_broken(host, HCA_RULE_EQ_DOORBELL,
                    "0x%08x has a wrong EQ or count", value);
}

void hca_host_reset_log_limit(HcaHost *host)
{
    memset(host->rules.paid_at, 0, sizeof(host->rules.paid_at));
}

uint64_t hca_host_broken_rules(const HcaHost *host)
{
    return host->rules.broken;
}
