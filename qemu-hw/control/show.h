/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the views share. None of them changes anything. */
#ifndef HCA_CONTROL_SHOW_H
#define HCA_CONTROL_SHOW_H

#include "control/control.h"

/* As text, since many readers of JSON cannot hold 64 bits in a number. */
void hca_report_hex(HcaReport *report, const char *column, uint64_t value);
void hca_report_function(HcaReport *report, uint8_t id);

void hca_show_qps(HcaAdapter *adapter, HcaReport *report);
void hca_show_cqs(HcaAdapter *adapter, HcaReport *report);
void hca_show_srqs(HcaAdapter *adapter, HcaReport *report);
void hca_show_keys(HcaAdapter *adapter, HcaReport *report);
void hca_show_connections(HcaAdapter *adapter, HcaReport *report);
void hca_show_findings(HcaAdapter *adapter, HcaReport *report);
void hca_show_waits(HcaAdapter *adapter, HcaReport *report);
void hca_show_refusals(HcaAdapter *adapter, HcaReport *report);

#endif
