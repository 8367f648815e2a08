/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names that fault rules and views have for opcodes, statuses and types. */
#include "control/names.h"

#include "fault/frame.h"
#include "queue/qp.h"
#include "mad/mad.h"
#include "model/common/codes.h"

/* clang-format off */
const HcaName hca_qp_type_names[] = {
    { "rc", HCA_QPT_RC },
    { "uc", HCA_QPT_UC },
    { "ud", HCA_QPT_UD },
    { "xrc", HCA_QPT_XRC_INITIATOR },
    { "smi", HCA_QPT_SMI },
    { "gsi", HCA_QPT_GSI },
    { "raw", HCA_QPT_RAW },
    { "local", HCA_QPT_LOCAL },
    { "dc", HCA_QPT_DC_INITIATOR },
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
    { "disconnect", HCA_OP_DISCONNECT },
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

const HcaName hca_command_status_names[] = {
    { "bad-opcode", HCA_CMD_STAT_BAD_OPCODE },
    { "bad-state", HCA_CMD_STAT_BAD_STATE },
    { "bad-parameter", HCA_CMD_STAT_BAD_PARAMETER },
    { "bad-handle", HCA_CMD_STAT_BAD_HANDLE },
    { "bad-object-state", HCA_CMD_STAT_BAD_OBJECT_STATE },
    { "busy", HCA_CMD_STAT_BUSY },
    { "limit", HCA_CMD_STAT_LIMIT },
    { "no-pages", HCA_CMD_STAT_NO_PAGES },
    { "unsupported", HCA_CMD_STAT_UNSUPPORTED },
    { "not-permitted", HCA_CMD_STAT_NOT_PERMITTED },
    { "bad-input-length", HCA_CMD_STAT_BAD_INPUT_LENGTH },
    { "bad-output-length", HCA_CMD_STAT_BAD_OUTPUT_LENGTH },
    { "bad-mailbox", HCA_CMD_STAT_BAD_MAILBOX },
    { "bad-token", HCA_CMD_STAT_BAD_TOKEN },
    { "bad-checksum", HCA_CMD_STAT_BAD_CHECKSUM },
    { 0 },
};
/* clang-format on */
