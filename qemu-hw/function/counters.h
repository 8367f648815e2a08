/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Transport events, which each function counts for each port. */
#ifndef HCA_FUNCTION_COUNTERS_H
#define HCA_FUNCTION_COUNTERS_H

#include "function/work.h"

/* Set 0 has the events of all QPs that were given no other. */
#define HCA_STAT_SETS 32

typedef enum HcaStatistic {
    HCA_STAT_WRITES_RECEIVED,
    HCA_STAT_READS_RECEIVED,
    HCA_STAT_ATOMICS_RECEIVED,
    HCA_STAT_NO_RECEIVE,
    HCA_STAT_OUT_OF_SEQUENCE,
    HCA_STAT_DUPLICATE_REQUESTS,
    HCA_STAT_ACCESS_REFUSED,
    HCA_STAT_RECV_TOO_SHORT,
    HCA_STAT_RECV_ERRORS,
    HCA_STAT_RECV_FLUSHED,
    HCA_STAT_TIMEOUTS,
    HCA_STAT_SEQUENCE_ERRORS, /* stated or implied */
    HCA_STAT_RNR_NAKS,
    HCA_STAT_RETRIES_EXCEEDED,
    HCA_STAT_RNR_RETRIES_EXCEEDED,
    HCA_STAT_REMOTE_ACCESS,
    HCA_STAT_REMOTE_INVALID,
    HCA_STAT_SEND_ERRORS,
    HCA_STAT_SEND_FLUSHED,
    HCA_STAT_PAGE_FAULTS,
    HCA_STAT_FAILED_PAGE_FAULTS,
    HCA_STAT_ECN_MARKED,
    HCA_STAT_CNPS_SENT,
    HCA_STAT_CNPS_RECEIVED,
    HCA_STAT_TAGS_MATCHED,
    HCA_STAT_TAGS_UNEXPECTED,
    HCA_STAT_RENDEZVOUS, /* matched messages whose data the adapter fetched */
    /* The rest is not shown by the native model, which does neither. */
    HCA_STAT_CNPS_HANDLED,
    HCA_STAT_DC_CONNECTS,
    HCA_STATS,
} HcaStatistic;

typedef struct HcaVport HcaVport;

const char *hca_statistic_name(HcaStatistic statistic);
/* Of all sets. */
uint64_t hca_vport_total(const HcaVport *vport, HcaStatistic statistic);

#endif
