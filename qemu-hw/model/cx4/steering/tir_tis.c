/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for transport domains, TISs, TIRs and RQTs. */
#include "model/cx4/queue/qp.h"
#include "model/cx4/steering/object.h"

#define TIS_COMMAND_SIZE 0xc0
#define QUERIED_TIS_SIZE 0xb0

/* In the commands. */
enum {
    CHANGES = CX4_FIELD(0x080, 64),
    DOMAIN = CX4_FIELD(0x228, 24),
    QUERIED_TIS_DOMAIN = CX4_FIELD(0x1a8, 24),
    TIS_UNDERLAY = CX4_FIELD(0x248, 24),
    TIR_INDIRECT = CX4_FIELD(0x120, 4),
    TIR_MERGES = CX4_FIELD(0x194, 4),
    TIR_RQ = CX4_FIELD(0x1e8, 24),
    TIR_SYMMETRIC = CX4_FIELD(0x200, 1),
    TIR_TUNNELS = CX4_FIELD(0x202, 1),
    TIR_RQT = CX4_FIELD(0x208, 24),
    TIR_HASH = CX4_FIELD(0x220, 4),
    TIR_HEARS_OWN = CX4_FIELD(0x226, 2),
    TIR_KEY = 0x48,
    TIR_HASHES_IPV6 = CX4_FIELD(0x380, 1),
    TIR_HASHES_UDP = CX4_FIELD(0x381, 1),
    TIR_PORTS = CX4_FIELD(0x39c, 2),     /* the source's bit is the lower */
    TIR_ADDRESSES = CX4_FIELD(0x39e, 2), /* likewise */
    RQT_CAPACITY = CX4_FIELD(0x1b0, 16),
    RQT_COUNT = CX4_FIELD(0x1d0, 16),
};

enum {
    TIS_CHANGE_PRIORITY = 1 << 0,
    TIR_CHANGE_MERGING = 1 << 0,
    TIR_CHANGE_HASH = 1 << 2,
    TIR_CHANGE_HEARING = 1 << 4,
    RQT_CHANGE_LIST = 1 << 0,
    HASH_TOEPLITZ = 2,
};

static uint32_t domain_of(HcaCommand *command)
{
    uint32_t domain = cx4_get(command->input, DOMAIN);

    hca_cx4_command_object(command, CX4_TRANSPORT_DOMAIN, domain);
    return domain;
}

static void *find_object(HcaCommand *command, HcaCx4Kind kind)
{
    return hca_cx4_command_object(command, kind, hca_cx4_number(command));
}

static void alloc_domain(HcaCommand *command)
{
    hca_cx4_object_add(command,
                       &(HcaCx4Object){ .kind = CX4_TRANSPORT_DOMAIN });
}

static void create_tis(HcaCommand *command)
{
    HcaCx4Tis tis = { .base.kind = CX4_TIS, .domain = domain_of(command) };

    hca_cx4_supported(command, !cx4_get(command->input, TIS_UNDERLAY),
                      "underlay_qpn");
    hca_cx4_object_add(command, &tis.base);
}

/* The port has one class of traffic, so a priority changes nothing. */
static void modify_tis(HcaCommand *command)
{
    find_object(command, CX4_TIS);
    hca_cx4_supported(
        command, !(cx4_get64(command->input, CHANGES) & ~TIS_CHANGE_PRIORITY),
        "bitmask");
}

static void query_tis(HcaCommand *command)
{
    const HcaCx4Tis *tis = find_object(command, CX4_TIS);

    if (tis) {
        cx4_put(command->output, QUERIED_TIS_DOMAIN, tis->domain);
    }
}

static void decode_tir(HcaCommand *command, uint64_t changes, HcaCx4Tir *tir)
{
    const uint8_t *input = command->input;
    unsigned addresses = cx4_get(input, TIR_HASHES_IPV6) ? HCA_HASH_IPV6_SOURCE
                                                         : HCA_HASH_IPV4_SOURCE;
    unsigned ports = cx4_get(input, TIR_HASHES_UDP) ? HCA_HASH_UDP_SOURCE
                                                    : HCA_HASH_TCP_SOURCE;

    if (changes & TIR_CHANGE_MERGING) {
        hca_cx4_supported(command, !cx4_get(input, TIR_MERGES),
                          "packet_merge_mask");
    }
    if (changes & TIR_CHANGE_HEARING) {
        tir->hears_own = (uint8_t)cx4_get(input, TIR_HEARS_OWN);
    }
    if (changes & TIR_CHANGE_HASH) {
        tir->hashed = cx4_get(input, TIR_ADDRESSES) * addresses |
                      cx4_get(input, TIR_PORTS) * ports;
        tir->symmetric = cx4_get(input, TIR_SYMMETRIC);
        memcpy(tir->key, input + TIR_KEY, sizeof(tir->key));
        hca_cx4_supported(
            command, !tir->hashed || cx4_get(input, TIR_HASH) == HASH_TOEPLITZ,
            "rx_hash_fn");
    }
}

static void create_tir(HcaCommand *command)
{
    const uint8_t *input = command->input;
    HcaCx4Tir tir = {
        .base.kind = CX4_TIR,
        /* DPDK leaves it 0 until it has an SQ, and cards accept that. */
        .domain = cx4_get(input, DOMAIN) ? domain_of(command) : 0,
        .indirect = cx4_get(input, TIR_INDIRECT),
    };

    tir.target = cx4_get(input, tir.indirect ? TIR_RQT : TIR_RQ);
    if (tir.indirect) {
        hca_cx4_command_object(command, CX4_RQT, tir.target);
    } else {
        hca_cx4_command_qp(command, CX4_ROLE_RQ, tir.target);
    }
    hca_cx4_supported(command, !cx4_get(input, TIR_TUNNELS),
                      "tunneled_offload_en");
    decode_tir(command, UINT64_MAX, &tir);
    hca_cx4_object_add(command, &tir.base);
}

static void modify_tir(HcaCommand *command)
{
    uint64_t changes = cx4_get64(command->input, CHANGES);
    HcaCx4Tir *tir = find_object(command, CX4_TIR);
    HcaCx4Tir changed;

    if (!tir) {
        return;
    }
    changed = *tir;
    decode_tir(command, changes, &changed);
    if (hca_cx4_supported(command,
                          !(changes & ~(TIR_CHANGE_MERGING | TIR_CHANGE_HASH |
                                        TIR_CHANGE_HEARING)),
                          "bitmask")) {
        *tir = changed;
    }
}

static void query_tir(HcaCommand *command)
{
    const HcaCx4Tir *tir = find_object(command, CX4_TIR);
    uint8_t *output = command->output;

    if (tir) {
        cx4_put(output, DOMAIN, tir->domain);
        cx4_put(output, TIR_INDIRECT, tir->indirect);
        cx4_put(output, tir->indirect ? TIR_RQT : TIR_RQ, tir->target);
        cx4_put(output, TIR_HEARS_OWN, tir->hears_own);
        cx4_put(output, TIR_SYMMETRIC, tir->symmetric);
        cx4_put(output, TIR_HASH, tir->hashed ? HASH_TOEPLITZ : 0);
        memcpy(output + TIR_KEY, tir->key, sizeof(tir->key));
    }
}

static bool decode_rqt(HcaCommand *command, HcaCx4Rqt *rqt)
{
    rqt->count = cx4_get(command->input, RQT_COUNT);
    if (!hca_cx4_in_range(command,
                          rqt->count && rqt->count <= rqt->capacity &&
                              rqt->capacity <= G_N_ELEMENTS(rqt->queues),
                          "rqt_actual_size or rqt_max_size") ||
        !hca_command_check_input_length(
            command, CX4_PAGE_LIST + rqt->count * sizeof(uint32_t))) {
        return false;
    }
    for (uint32_t i = 0; i < rqt->count; i++) {
        rqt->queues[i] = hca_get32(
            hca_cx4_input(command, CX4_PAGE_LIST + i * sizeof(uint32_t)));
        hca_cx4_command_qp(command, CX4_ROLE_RQ, rqt->queues[i]);
    }
    return hca_command_ok(command);
}

static void create_rqt(HcaCommand *command)
{
    HcaCx4Rqt rqt = {
        .base.kind = CX4_RQT,
        .capacity = cx4_get(command->input, RQT_CAPACITY),
    };

    if (decode_rqt(command, &rqt)) {
        hca_cx4_object_add(command, &rqt.base);
    }
}

static void modify_rqt(HcaCommand *command)
{
    HcaCx4Rqt *rqt = find_object(command, CX4_RQT);
    HcaCx4Rqt changed;

    if (!rqt || !hca_cx4_supported(command,
                                   cx4_get64(command->input, CHANGES) ==
                                       RQT_CHANGE_LIST,
                                   "bitmask")) {
        return;
    }
    changed = *rqt;
    if (decode_rqt(command, &changed)) {
        hca_cx4_object_change(&rqt->base, &changed.base);
    }
}

static void query_rqt(HcaCommand *command)
{
    const HcaCx4Rqt *rqt = find_object(command, CX4_RQT);

    if (!rqt || !hca_command_check_output_length(
                    command, CX4_PAGE_LIST + rqt->count * sizeof(uint32_t))) {
        return;
    }
    cx4_put(command->output, RQT_CAPACITY, rqt->capacity);
    cx4_put(command->output, RQT_COUNT, rqt->count);
    for (uint32_t i = 0; i < rqt->count; i++) {
        hca_put32(hca_cx4_output(command, CX4_PAGE_LIST + i * sizeof(uint32_t)),
                  rqt->queues[i]);
    }
}

static void destroy_object(HcaCommand *command, HcaCx4Kind kind)
{
    hca_cx4_object_destroy_unused(command, find_object(command, kind));
}

static void dealloc_domain(HcaCommand *command)
{
    destroy_object(command, CX4_TRANSPORT_DOMAIN);
}

static void destroy_tis(HcaCommand *command)
{
    destroy_object(command, CX4_TIS);
}

static void destroy_tir(HcaCommand *command)
{
    destroy_object(command, CX4_TIR);
}

static void destroy_rqt(HcaCommand *command)
{
    destroy_object(command, CX4_RQT);
}

const HcaCx4Command hca_cx4_transport_commands[] = {
    { CX4_USER_ETHERNET_RUNS(ALLOC_TRANSPORT_DOMAIN, alloc_domain),
      CX4_GIVES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(DEALLOC_TRANSPORT_DOMAIN, dealloc_domain),
      CX4_TAKES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(CREATE_TIS, create_tis), .input = TIS_COMMAND_SIZE,
      CX4_GIVES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(MODIFY_TIS, modify_tis),
      .input = TIS_COMMAND_SIZE },
    { CX4_USER_ETHERNET_RUNS(QUERY_TIS, query_tis), CX4_TAKES_NUMBER,
      .output = QUERIED_TIS_SIZE },
    { CX4_USER_ETHERNET_RUNS(DESTROY_TIS, destroy_tis), CX4_TAKES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(CREATE_TIR, create_tir), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(MODIFY_TIR, modify_tir), .input = CX4_PAGE_LIST },
    { CX4_USER_ETHERNET_RUNS(QUERY_TIR, query_tir), CX4_TAKES_NUMBER,
      .output = CX4_PAGE_LIST },
    { CX4_USER_ETHERNET_RUNS(DESTROY_TIR, destroy_tir), CX4_TAKES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(CREATE_RQT, create_rqt), .input = CX4_PAGE_LIST,
      CX4_GIVES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(MODIFY_RQT, modify_rqt), .input = CX4_PAGE_LIST },
    { CX4_USER_ETHERNET_RUNS(QUERY_RQT, query_rqt), CX4_TAKES_NUMBER },
    { CX4_USER_ETHERNET_RUNS(DESTROY_RQT, destroy_rqt), CX4_TAKES_NUMBER },
    { 0 },
};
