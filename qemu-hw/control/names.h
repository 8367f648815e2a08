/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The words of rules and reports. Where libibverbs has one, it is used. */
#ifndef HCA_CONTROL_NAMES_H
#define HCA_CONTROL_NAMES_H

#include "function/work.h"

extern const HcaName hca_qp_type_names[];
extern const HcaName hca_qp_state_names[];
extern const HcaName hca_work_status_names[];
extern const HcaName hca_packet_names[];
extern const HcaName hca_protocol_names[];
extern const HcaName hca_class_names[];
extern const HcaName hca_cm_attribute_names[];
extern const HcaName hca_command_status_names[];

#endif
