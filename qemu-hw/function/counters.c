/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names and totals of the transport counters. */
#include "function/counters.h"

#include "function/vport.h"

/* Other adapters use these names, so monitoring tools know them. */
static const char *const names[HCA_STATS] = {
    [HCA_STAT_WRITES_RECEIVED] = "rx_write_requests",
    [HCA_STAT_READS_RECEIVED] = "rx_read_requests",
    [HCA_STAT_ATOMICS_RECEIVED] = "rx_atomic_requests",
    [HCA_STAT_NO_RECEIVE] = "out_of_buffer",
    [HCA_STAT_OUT_OF_SEQUENCE] = "out_of_sequence",
    [HCA_STAT_DUPLICATE_REQUESTS] = "duplicate_request",
    [HCA_STAT_ACCESS_REFUSED] = "resp_remote_access_errors",
    [HCA_STAT_RECV_TOO_SHORT] = "resp_local_length_error",
    [HCA_STAT_RECV_ERRORS] = "resp_cqe_error",
    [HCA_STAT_RECV_FLUSHED] = "resp_cqe_flush_error",
    [HCA_STAT_TIMEOUTS] = "local_ack_timeout_err",
    [HCA_STAT_SEQUENCE_ERRORS] = "packet_seq_err",
    [HCA_STAT_RNR_NAKS] = "rnr_nak_retry_err",
    [HCA_STAT_RETRIES_EXCEEDED] = "req_transport_retries_exceeded",
    [HCA_STAT_RNR_RETRIES_EXCEEDED] = "req_rnr_retries_exceeded",
    [HCA_STAT_REMOTE_ACCESS] = "req_remote_access_errors",
    [HCA_STAT_REMOTE_INVALID] = "req_remote_invalid_request",
    [HCA_STAT_SEND_ERRORS] = "req_cqe_error",
    [HCA_STAT_SEND_FLUSHED] = "req_cqe_flush_error",
    [HCA_STAT_PAGE_FAULTS] = "num_page_faults",
    [HCA_STAT_FAILED_PAGE_FAULTS] = "num_failed_resolutions",
    [HCA_STAT_ECN_MARKED] = "np_ecn_marked_roce_packets",
    [HCA_STAT_CNPS_SENT] = "np_cnp_sent",
    [HCA_STAT_CNPS_RECEIVED] = "rp_cnp_ignored",
    [HCA_STAT_TAGS_MATCHED] = "rx_tag_matched",
    [HCA_STAT_TAGS_UNEXPECTED] = "rx_tag_unexpected",
    [HCA_STAT_RENDEZVOUS] = "rx_tag_rendezvous",
    [HCA_STAT_CNPS_HANDLED] = "rp_cnp_handled",
    [HCA_STAT_DC_CONNECTS] = "rx_dct_connect",
};

const char *hca_statistic_name(HcaStatistic statistic)
{
    return names[statistic];
}

uint64_t hca_vport_total(const HcaVport *vport, HcaStatistic statistic)
{
    uint64_t total = 0;

    for (unsigned set = 0; set < HCA_STAT_SETS; set++) {
        total += vport->statistics[set][statistic];
    }
    return total;
}
