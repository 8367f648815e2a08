/* SPDX-License-Identifier: GPL-2.0-or-later OR BSD-2-Clause */
/* Event queue entries. */
#ifndef HCA_SPEC_EVENTS_H
#define HCA_SPEC_EVENTS_H

#include <hca/queues.h>

/*
 * Events that find their EQ full wait in the device. Those of the completion,
 * command, page and port types merge there; if more than this many others
 * wait, the function fails.
 */
#define HCA_EQ_BACKLOG 65536

/* What an EQ subscribes to. At most one EQ has each class. */
enum hca_event_class {
	HCA_EVENTS_COMMAND = 1 << 0,
	HCA_EVENTS_PAGES = 1 << 1,
	HCA_EVENTS_ASYNC = 1 << 2, /* all types from HCA_EVENT_PORT_CHANGE on */
};

enum hca_event_type {
	HCA_EVENT_COMPLETION = 0x01, /* object: an armed CQ; goes to its EQ */
	HCA_EVENT_COMMAND = 0x02, /* data: bit N says that slot N has ended */
	HCA_EVENT_PAGES = 0x03, /* data: signed, as QUERY_PAGES would answer */
	HCA_EVENT_PORT_CHANGE = 0x10, /* object: port; data: hca_port_change */
	HCA_EVENT_CQ_ERROR = 0x20, /* object: a CQ, overrun or out of reach */
	HCA_EVENT_QP_FATAL = 0x30, /* object: a QP whose rings or CQ failed */
	HCA_EVENT_QP_REQUEST_ERROR = 0x31, /* it received an invalid request */
	HCA_EVENT_QP_ACCESS_ERROR = 0x32, /* its peer broke access rights */
	HCA_EVENT_QP_ESTABLISHED = 0x33, /* its first packet came while in RTR */
	HCA_EVENT_QP_DRAINED = 0x34, /* in SQD, its last request has ended */
	HCA_EVENT_QP_MIGRATED = 0x35, /* it took its alternate path */
	HCA_EVENT_QP_MIGRATION_ERROR = 0x36, /* its peer took a different one */
	HCA_EVENT_QP_LAST_WQE = 0x37, /* in ERROR, it is done with its SRQ */
	HCA_EVENT_SRQ_LIMIT = 0x40, /* object: an SRQ that fell below its limit */
	HCA_EVENT_SRQ_ERROR = 0x41, /* object: an SRQ whose ring failed */
	HCA_EVENT_PAGE_FAULT = 0x50, /* object: a QP; data: hca_fault_side */
	HCA_EVENT_ENDPOINT = 0x60, /* object: an iWARP endpoint that has news */
};

enum hca_port_change {
	HCA_PORT_CHANGE_ACTIVE = 1 << 0, /* became ACTIVE */
	HCA_PORT_CHANGE_DOWN = 1 << 1, /* ceased to be ACTIVE */
	HCA_PORT_CHANGE_LID = 1 << 2, /* LID or LMC */
	HCA_PORT_CHANGE_PKEY = 1 << 3, /* the P_Key table */
	HCA_PORT_CHANGE_GID = 1 << 4, /* the subnet prefix or a GUID */
	HCA_PORT_CHANGE_SM = 1 << 5, /* the subnet manager's LID or SL */
	HCA_PORT_CHANGE_REREGISTER = 1 << 6, /* the subnet manager asks for it */
	HCA_PORT_CHANGE_MAC = 1 << 7, /* the PF gave this VF another */
};

struct hca_eqe {
	__u8 type; /* enum hca_event_type; a driver skips unknown types */
	__u8 reserved0[3];
	__le32 object;
	__le32 data;
	__u8 reserved1[19];
	__u8 owner; /* enum hca_entry_owner */
};
HCA_ASSERT_SIZE(hca_eqe, 32);

#endif
