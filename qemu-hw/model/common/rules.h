/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts and logs the rules that a driver breaks. */
#ifndef HCA_MODEL_COMMON_RULES_H
#define HCA_MODEL_COMMON_RULES_H

#include "model/common/model.h"

#include <hca/rules.h>

typedef enum HcaRule {
#define HCA_RULE_IDENTIFIER(identifier, name, text) HCA_RULE_##identifier,
    HCA_RULES(HCA_RULE_IDENTIFIER) HCA_RULE_COUNT
} HcaRule;

typedef struct HcaRuleLog {
    uint64_t broken;
    int64_t paid_at[HCA_RULE_COUNT]; /* see hca_may_log() */
} HcaRuleLog;

void hca_rule_broken(HcaHost *host, HcaRule rule, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* For a "read" or "write" of a BAR. */
void hca_rule_refuse_access(HcaHost *host, HcaRule rule, const char *access,
                            uint64_t offset, unsigned size);
void hca_rule_refuse_eq_doorbell(HcaHost *host, uint32_t value);
/* Logs broken rules again that were too frequent for it. */
void hca_host_reset_log_limit(HcaHost *host);
/* Since hca_host_new(): a reset does not clear it. */
uint64_t hca_host_broken_rules(const HcaHost *host);

#endif
