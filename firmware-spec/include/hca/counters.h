/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Counters of transport events. The device tells which it has. */
#ifndef HCA_SPEC_COUNTERS_H
#define HCA_SPEC_COUNTERS_H

#include <hca/types.h>

#define HCA_MAX_COUNTERS 64
#define HCA_COUNTER_NAME_SIZE 40
#define HCA_COUNTER_SETS 32

struct hca_counter_name {
	__u8 text[HCA_COUNTER_NAME_SIZE]; /* ends in 0; empty past the last counter */
};
HCA_ASSERT_SIZE(hca_counter_name, 40);

struct hca_counter_names {
	struct hca_counter_name names[HCA_MAX_COUNTERS];
};
HCA_ASSERT_SIZE(hca_counter_names, 2560);

struct hca_query_counters {
	__u8 port;
	__u8 set;
	__u8 reserved[6];
};
HCA_ASSERT_SIZE(hca_query_counters, 8);

struct hca_counters {
	__le64 values[HCA_MAX_COUNTERS]; /* in the order of the names */
};
HCA_ASSERT_SIZE(hca_counters, 512);

struct hca_bind_counters {
	__le32 qp;
	__u8 set;
	__u8 reserved[3];
};
HCA_ASSERT_SIZE(hca_bind_counters, 8);

#endif
