/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of the opcodes of work requests. */
#include "function/work.h"

/* clang-format off */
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
    { "masked-cmp-and-swp", HCA_WORK_MASKED_COMPARE_SWAP },
    { "masked-fetch-and-add", HCA_WORK_MASKED_FETCH_ADD },
    { "nop", HCA_WORK_NOP },
    { "set-psv", HCA_WORK_SET_PSV },
    { "tag-add", HCA_WORK_TAG_ADD },
    { "tag-del", HCA_WORK_TAG_REMOVE },
    { "tag-sync", HCA_WORK_TAG_SYNC },
    { "recv", HCA_WORK_RECV },
    { 0 },
};
/* clang-format on */
