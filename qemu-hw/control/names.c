/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "control/names.h"

#include "core/fault_frame.h"
#include "core/qp.h"
#include "mad/mad.h"

#include <hca/command_queue.h>
#include <hca/commands.h>

/* clang-format off */
const HcaName hca_qp_type_names[] = {
    { "rc", HCA_QPT_RC },
    { "uc", HCA_QPT_UC },
    { "ud", HCA_QPT_UD },
    { "xrc", HCA_QPT_XRC_INITIATOR },
    { "smi", HCA_QPT_SMI },
    { "gsi", HCA_QPT_GSI },
    { "raw", HCA_QPT_RAW },
    { 0 },
};

const HcaName hca_qp_state_names[] = {
    { "RESET", HCA_QPS_RESET },
    { "INIT", HCA_QPS_INIT },
    { "RTR", HCA_QPS_RTR },
    { "RTS", HCA_QPS_RTS },
    { "SQD", HCA_QPS_SQD },
    { "SQE", HCA_QPS_SQE },
    { "ERROR", HCA_QPS_ERROR },
    { 0 },
};

const HcaName hca_work_names[] = {
    { "send", HCA_WORK_SEND },
    { "send-with-imm", HCA_WORK_SEND_IMMEDIATE },
    { "send-with-inv", HCA_WORK_SEND_INVALIDATE },
    { "write", HCA_WORK_WRITE },
    { "write-with-imm", HCA_WORK_WRITE_IMMEDIATE },
    { "read", HCA_WORK_READ },
    { "cmp-and-swp", HCA_WORK_COMPARE_SWAP },
    { "fetch-and-add", HCA_WORK_FETCH_ADD },
    { "atomic-write", HCA_WORK_ATOMIC_WRITE },
    { "flush", HCA_WORK_FLUSH },
    { "tso", HCA_WORK_LSO },
    { "reg-mr", HCA_WORK_REGISTER },
    { "reg-mr-integrity", HCA_WORK_REGISTER_INTEGRITY },
    { "local-inv", HCA_WORK_INVALIDATE },
    { "bind-mw", HCA_WORK_BIND },
    { "recv", HCA_WORK_RECV },
    { 0 },
};

const HcaName hca_work_status_names[] = {
    { "loc-len-err", HCA_WC_LOCAL_LENGTH },
    { "loc-qp-op-err", HCA_WC_LOCAL_OPERATION },
    { "loc-prot-err", HCA_WC_LOCAL_PROTECTION },
    { "wr-flush-err", HCA_WC_FLUSHED },
    { "mw-bind-err", HCA_WC_KEY_OPERATION },
    { "bad-resp-err", HCA_WC_BAD_RESPONSE },
    { "loc-access-err", HCA_WC_LOCAL_ACCESS },
    { "rem-inv-req-err", HCA_WC_REMOTE_INVALID },
    { "rem-access-err", HCA_WC_REMOTE_ACCESS },
    { "rem-op-err", HCA_WC_REMOTE_OPERATION },
    { "retry-exc-err", HCA_WC_RETRIES_EXCEEDED },
    { "rnr-retry-exc-err", HCA_WC_RNR_RETRIES_EXCEEDED },
    { 0 },
};

const HcaName hca_packet_names[] = {
    { "send", HCA_OP_SEND },
    { "write", HCA_OP_WRITE },
    { "read", HCA_OP_READ },
    { "cmp-and-swp", HCA_OP_COMPARE_SWAP },
    { "fetch-and-add", HCA_OP_FETCH_ADD },
    { "atomic-write", HCA_OP_ATOMIC_WRITE },
    { "flush", HCA_OP_FLUSH },
    { "read-response", HCA_OP_READ_RESPONSE },
    { "ack", HCA_OP_ACK },
    { "atomic-ack", HCA_OP_ATOMIC_ACK },
    { "nak", HCA_PACKET_NAK },
    { "rnr-nak", HCA_PACKET_RNR_NAK },
    { 0 },
};

const HcaName hca_protocol_names[] = {
    { "rdma", HCA_PROTOCOL_RDMA },
    { "arp", HCA_PROTOCOL_ARP },
    { "icmp", HCA_PROTOCOL_ICMP },
    { "tcp", HCA_PROTOCOL_TCP },
    { "udp", HCA_PROTOCOL_UDP },
    { 0 },
};

const HcaName hca_class_names[] = {
    { "sm", HCA_CLASS_SUBNET },
    { "sa", 0x03 },
    { "perf", HCA_CLASS_PERFORMANCE },
    { "cm", 0x07 },
    { 0 },
};

const HcaName hca_cm_attribute_names[] = {
    { "req", 0x10 },
    { "mra", 0x11 },
    { "rej", 0x12 },
    { "rep", 0x13 },
    { "rtu", 0x14 },
    { "dreq", 0x15 },
    { "drep", 0x16 },
    { "sidr-req", 0x17 },
    { "sidr-rep", 0x18 },
    { 0 },
};

const HcaName hca_command_names[] = {
    { "nop", HCA_CMD_NOP },
    { "enable-hca", HCA_CMD_ENABLE_HCA },
    { "disable-hca", HCA_CMD_DISABLE_HCA },
    { "init-hca", HCA_CMD_INIT_HCA },
    { "teardown-hca", HCA_CMD_TEARDOWN_HCA },
    { "query-caps", HCA_CMD_QUERY_CAPS },
    { "query-pages", HCA_CMD_QUERY_PAGES },
    { "give-pages", HCA_CMD_GIVE_PAGES },
    { "take-pages", HCA_CMD_TAKE_PAGES },
    { "read-register", HCA_CMD_READ_REGISTER },
    { "write-register", HCA_CMD_WRITE_REGISTER },
    { "process-mad", HCA_CMD_PROCESS_MAD },
    { "alloc-doorbell", HCA_CMD_ALLOC_DOORBELL },
    { "free-doorbell", HCA_CMD_FREE_DOORBELL },
    { "alloc-pd", HCA_CMD_ALLOC_PD },
    { "free-pd", HCA_CMD_FREE_PD },
    { "alloc-xrcd", HCA_CMD_ALLOC_XRCD },
    { "free-xrcd", HCA_CMD_FREE_XRCD },
    { "create-eq", HCA_CMD_CREATE_EQ },
    { "destroy-eq", HCA_CMD_DESTROY_EQ },
    { "create-cq", HCA_CMD_CREATE_CQ },
    { "destroy-cq", HCA_CMD_DESTROY_CQ },
    { "resize-cq", HCA_CMD_RESIZE_CQ },
    { "moderate-cq", HCA_CMD_MODERATE_CQ },
    { "create-key", HCA_CMD_CREATE_KEY },
    { "destroy-key", HCA_CMD_DESTROY_KEY },
    { "modify-key", HCA_CMD_MODIFY_KEY },
    { "write-key-pages", HCA_CMD_WRITE_KEY_PAGES },
    { "create-qp", HCA_CMD_CREATE_QP },
    { "destroy-qp", HCA_CMD_DESTROY_QP },
    { "modify-qp", HCA_CMD_MODIFY_QP },
    { "query-qp", HCA_CMD_QUERY_QP },
    { "attach-multicast", HCA_CMD_ATTACH_MULTICAST },
    { "detach-multicast", HCA_CMD_DETACH_MULTICAST },
    { "create-srq", HCA_CMD_CREATE_SRQ },
    { "destroy-srq", HCA_CMD_DESTROY_SRQ },
    { "resize-srq", HCA_CMD_RESIZE_SRQ },
    { "arm-srq", HCA_CMD_ARM_SRQ },
    { "query-srq", HCA_CMD_QUERY_SRQ },
    { "query-vf", HCA_CMD_QUERY_VF },
    { "modify-vf", HCA_CMD_MODIFY_VF },
    { "listen", HCA_CMD_LISTEN },
    { "take-request", HCA_CMD_TAKE_REQUEST },
    { "connect", HCA_CMD_CONNECT },
    { "accept", HCA_CMD_ACCEPT },
    { "reject", HCA_CMD_REJECT },
    { "query-connection", HCA_CMD_QUERY_CONNECTION },
    { "release-endpoint", HCA_CMD_RELEASE_ENDPOINT },
    { "set-ethernet", HCA_CMD_SET_ETHERNET },
    { "set-gid", HCA_CMD_SET_GID },
    { "set-raw-options", HCA_CMD_SET_RAW_OPTIONS },
    { "query-raw-drops", HCA_CMD_QUERY_RAW_DROPS },
    { "set-rss", HCA_CMD_SET_RSS },
    { "create-flow", HCA_CMD_CREATE_FLOW },
    { "destroy-flow", HCA_CMD_DESTROY_FLOW },
    { "query-page-fault", HCA_CMD_QUERY_PAGE_FAULT },
    { "resume-qp", HCA_CMD_RESUME_QP },
    { "sync-tables", HCA_CMD_SYNC_TABLES },
    { "query-counter-names", HCA_CMD_QUERY_COUNTER_NAMES },
    { "query-counters", HCA_CMD_QUERY_COUNTERS },
    { "bind-counters", HCA_CMD_BIND_COUNTERS },
    { 0 },
};

const HcaName hca_command_status_names[] = {
    { "bad-opcode", HCA_STATUS_BAD_OPCODE },
    { "bad-state", HCA_STATUS_BAD_STATE },
    { "bad-parameter", HCA_STATUS_BAD_PARAMETER },
    { "bad-handle", HCA_STATUS_BAD_HANDLE },
    { "bad-object-state", HCA_STATUS_BAD_OBJECT_STATE },
    { "busy", HCA_STATUS_BUSY },
    { "limit", HCA_STATUS_LIMIT },
    { "no-pages", HCA_STATUS_NO_PAGES },
    { "unsupported", HCA_STATUS_UNSUPPORTED },
    { "not-permitted", HCA_STATUS_NOT_PERMITTED },
    { "bad-input-length", HCA_STATUS_BAD_INPUT_LENGTH },
    { "bad-output-length", HCA_STATUS_BAD_OUTPUT_LENGTH },
    { "bad-mailbox", HCA_STATUS_BAD_MAILBOX },
    { "bad-token", HCA_STATUS_BAD_TOKEN },
    { "bad-checksum", HCA_STATUS_BAD_CHECKSUM },
    { 0 },
};
/* clang-format on */

static char plain(char letter)
{
    return (char)(letter == '_' ? '-' : g_ascii_tolower(letter));
}

bool hca_words_equal(const char *a, const char *b)
{
    while (*a && plain(*a) == plain(*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

const HcaName *hca_name_find(const HcaName *table, const char *word)
{
    for (; table && table->name; table++) {
        if (hca_words_equal(table->name, word)) {
            return table;
        }
    }
    return NULL;
}

const char *hca_name_of(const HcaName *table, uint32_t value)
{
    for (; table->name; table++) {
        if (table->value == value) {
            return table->name;
        }
    }
    return "unknown";
}

char *hca_names_list(const HcaName *table)
{
    GString *list = g_string_new(table->name);

    while ((++table)->name) {
        g_string_append(list, table[1].name ? ", " : " or ");
        g_string_append(list, table->name);
    }
    return g_string_free(list, FALSE);
}
