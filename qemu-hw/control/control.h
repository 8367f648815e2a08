/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the host's user may do to an adapter, and see of it. No guest can. */
#ifndef HCA_CONTROL_CONTROL_H
#define HCA_CONTROL_CONTROL_H

#include "adapter/adapter.h"

/* Each occasion scans the rules, so their number is bounded. */
#define HCA_MAX_FAULTS 1024

/*
 * Both take rules as docs/reference/faults.md describes them. A wrong one
 * changes nothing, and the error begins with "line N: ".
 */
bool hca_inject(HcaAdapter *adapter, const char *rules, GError **error);
bool hca_check_rules(HcaAdapter *adapter, const char *rules, GError **error);

/* Takes a table, row by row. A row may leave columns out. */
typedef struct HcaReport HcaReport;
struct HcaReport {
    void (*row)(HcaReport *report);
    void (*number)(HcaReport *report, const char *column, uint64_t value);
    void (*text)(HcaReport *report, const char *column, const char *value);
};

typedef struct HcaView {
    const char *name;
    const char *description;
    void (*show)(HcaAdapter *adapter, HcaReport *report);
} HcaView;

/* It ends with a row that has no name. */
extern const HcaView hca_views[];

#endif
