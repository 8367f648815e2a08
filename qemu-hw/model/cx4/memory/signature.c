/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The commands for PSVs, and the layouts of signatures and of their errors. */
#include "model/cx4/memory/signature.h"

#include "memory/integrity.h"
#include "model/cx4/shared/owner.h"
#include "model/cx4/steering/object.h"

#define MAX_PSVS 4 /* of one command */

/* In CREATE_PSV. */
enum {
    PSV_COUNT = CX4_FIELD(0x40, 4),
    CREATED_PSVS = 0x10,
};

/* In a format block. */
enum {
    FORM = CX4_FIELD(0x00, 2),
    SAME_BLOCKS = CX4_FIELD(0x03, 1), /* the wire has those of memory */
    CHECK_MASK = CX4_FIELD(0x08, 8),
    WIRE_BLOCK = CX4_FIELD(0x10, 8), /* or, with the same blocks, a copy mask */
    MEMORY_BLOCK = CX4_FIELD(0x18, 8),
    WIRE_FORMAT = 0x08,
    MEMORY_FORMAT = 0x0c,
    WIRE_TAGS = 0x20,
    MEMORY_TAGS = 0x30,
    /* Of a format */
    CRC = CX4_FIELD(0x00, 7), /* 0 for T10-DIF */
    CRC_SEED_IS_ZERO = CX4_FIELD(0x07, 1),
    PSV = CX4_FIELD(0x08, 24),
    /* Of the tags */
    VALID = CX4_FIELD(0x00, 1),
    APPLICATION_TAG = CX4_FIELD(0x10, 16),
    REFERENCE_TAG = CX4_FIELD(0x20, 32),
    GUARD = CX4_FIELD(0x40, 8),
    SEED_IS_ONES = CX4_FIELD(0x4c, 1),
    COUNTS = CX4_FIELD(0x69, 1),
    ESCAPE = CX4_FIELD(0x6e, 2),
    APPLICATION_MASK = CX4_FIELD(0x70, 16),
};

enum {
    FORM_WITH_TAGS = 2,
    CRC_32 = 0x11,
    CRC_32C = 0x21,
    GUARD_CRC = 1,
    GUARD_IP_CHECKSUM = 2,
    ESCAPE_BY_BOTH = 2,
};

/* In a SET_PSV request. */
enum {
    SET_PSV = CX4_FIELD(0x00, 32),
    SET_TUPLE = CX4_FIELD(0x40, 64),
};

/* In the CQE of an error. */
enum {
    CARRIED =
        CX4_FIELD(0x080, 32), /* what was computed follows each of these */
    CARRIED_REFERENCE = CX4_FIELD(0x0c0, 32),
    SYNDROME = CX4_FIELD(0x100, 16),
    IN_MEMORY = CX4_FIELD(0x118, 8),
    KEY = CX4_FIELD(0x120, 32),
    OFFSET = CX4_FIELD(0x140, 64),
};

static void create_psv(HcaCommand *command)
{
    uint32_t count = cx4_get(command->input, PSV_COUNT);
    HcaCx4Psv wanted = { .base.kind = CX4_PSV, .pd = hca_cx4_number(command) };
    HcaObject *created[MAX_PSVS] = { 0 };

    hca_command_find(command, HCA_KIND_PD, wanted.pd);
    if (!hca_cx4_in_range(command, count && count <= MAX_PSVS, "num_psv")) {
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        created[i] = hca_cx4_object_add(command, &wanted.base);
    }
    hca_put32(hca_cx4_output(command, CX4_BYTE(CX4_NUMBER) - 1), 0);
    for (uint32_t i = 0; i < count && created[i]; i++) {
        if (hca_command_ok(command)) {
            hca_put32(hca_cx4_output(command, CREATED_PSVS + i * sizeof(i)),
                      created[i]->handle);
        } else {
            hca_cx4_release_references(created[i]);
            hca_cx4_object_destroy(created[i]);
        }
    }
}

static void destroy_psv(HcaCommand *command)
{
    hca_cx4_object_destroy_unused(
        command,
        hca_cx4_command_object(command, CX4_PSV, hca_cx4_number(command)));
}

const HcaCx4Command hca_cx4_signature_commands[] = {
    { CX4_USER_RUNS(CREATE_PSV, create_psv), CX4_NEEDS(INTEGRITY),
      CX4_TAKES_NUMBER, .output = CREATED_PSVS + MAX_PSVS * sizeof(uint32_t) },
    { CX4_USER_RUNS(DESTROY_PSV, destroy_psv), CX4_NEEDS(INTEGRITY),
      CX4_TAKES_NUMBER },
    { 0 },
};

/* NULL unless it is in the QP's PD. */
static HcaCx4Psv *find_psv(const HcaQp *qp, uint32_t number)
{
    HcaCx4Psv *psv = hca_cx4_object_find(qp->object.function, CX4_PSV, number);

    return psv && qp->params.pd && psv->pd == qp->params.pd->handle &&
                   psv->base.object.owner == qp->object.owner
               ? psv
               : NULL;
}

static bool decode_tags(const uint8_t *tags, HcaDifDomain *domain)
{
    unsigned guard = cx4_get(tags, GUARD);
    unsigned escape = cx4_get(tags, ESCAPE);

    domain->guard = guard == GUARD_CRC ? HCA_DIF_CRC : HCA_DIF_IP_CHECKSUM;
    domain->seed = cx4_get(tags, SEED_IS_ONES) ? UINT16_MAX : 0;
    domain->application_tag = (uint16_t)cx4_get(tags, APPLICATION_TAG);
    domain->application_mask = (uint16_t)cx4_get(tags, APPLICATION_MASK);
    domain->reference_tag = cx4_get(tags, REFERENCE_TAG);
    domain->counts = cx4_get(tags, COUNTS);
    domain->application_escape = escape;
    domain->reference_escape = escape == ESCAPE_BY_BOTH;
    return cx4_get(tags, VALID) && escape <= ESCAPE_BY_BOTH &&
           (guard == GUARD_CRC || guard == GUARD_IP_CHECKSUM);
}

/* A selector of 0 says that the domain has no tuples. */
static bool decode_domain(unsigned selector, const uint8_t *format,
                          const uint8_t *tags, HcaDifDomain *domain)
{
    static const uint16_t sizes[] = { 0, 512, 520, 4096, 4160, 0, 4048 };
    unsigned crc = cx4_get(format, CRC);

    if (!selector) {
        return true;
    }
    if (selector >= G_N_ELEMENTS(sizes) || !sizes[selector]) {
        return false;
    }
    domain->block_size = sizes[selector];
    if (!crc) {
        return decode_tags(tags, domain);
    }
    domain->guard = crc == CRC_32 ? HCA_DIF_CRC32 : HCA_DIF_CRC32C;
    domain->seed = cx4_get(format, CRC_SEED_IS_ZERO) ? 0 : UINT16_MAX;
    return crc == CRC_32 || crc == CRC_32C;
}

static bool attach_psv(const HcaQp *qp, const HcaDifDomain *domain,
                       const uint8_t *format, uint32_t key, uint32_t *number)
{
    HcaCx4Psv *psv = find_psv(qp, cx4_get(format, PSV));

    if (domain->guard == HCA_DIF_NONE) {
        return true;
    }
    if (psv) {
        *number = psv->base.object.handle;
        psv->key = key;
    }
    return psv;
}

bool hca_cx4_decode_bsf(HcaQp *qp, const uint8_t *bsf, uint32_t key)
{
    HcaCx4SendCopy *copy = &hca_cx4(hca_host_of(&qp->object))->send_copy;
    HcaSignature *signature = &copy->signature;
    bool same = cx4_get(bsf, SAME_BLOCKS);

    *signature = (HcaSignature){
        .check_mask = (uint8_t)cx4_get(bsf, CHECK_MASK),
        .copy_mask = (uint8_t)(same ? cx4_get(bsf, WIRE_BLOCK) : 0),
    };
    copy->update.signature = signature;
    return cx4_get(bsf, FORM) == FORM_WITH_TAGS &&
           decode_domain(cx4_get(bsf, MEMORY_BLOCK), bsf + MEMORY_FORMAT,
                         bsf + MEMORY_TAGS, &signature->memory) &&
           decode_domain(cx4_get(bsf, same ? MEMORY_BLOCK : WIRE_BLOCK),
                         bsf + WIRE_FORMAT, bsf + WIRE_TAGS,
                         &signature->wire) &&
           attach_psv(qp, &signature->memory, bsf + MEMORY_FORMAT, key,
                      &signature->psvs[0]) &&
           attach_psv(qp, &signature->wire, bsf + WIRE_FORMAT, key,
                      &signature->psvs[1]);
}

/* NULL if the key that last named this PSV has gone, or names it no more. */
static const HcaDifDomain *domain_of(const HcaCx4Psv *psv)
{
    const HcaObject *object = &psv->base.object;
    const HcaKey *key = hca_key_find_any(object->function, psv->key);
    const HcaSignature *signature;

    if (!key || !key->is_signed) {
        return NULL;
    }
    signature = &key->integrity->signature;
    if (signature->psvs[0] == object->handle) {
        return &signature->memory;
    }
    return signature->psvs[1] == object->handle ? &signature->wire : NULL;
}

bool hca_cx4_decode_set_psv(HcaQp *qp, const uint8_t *segment,
                            HcaSendWork *work)
{
    HcaKeyUpdate *update = &hca_cx4(hca_host_of(&qp->object))->send_copy.update;
    const HcaCx4Psv *psv = find_psv(qp, cx4_get(segment, SET_PSV));
    const HcaDifDomain *domain = psv ? domain_of(psv) : NULL;
    uint64_t tuple = cx4_get64(segment, SET_TUPLE);

    if (!domain) {
        return psv;
    }
    *update = (HcaKeyUpdate){
        .fields = HCA_UPDATE_PSV,
        .psv = psv->base.object.handle,
        .psv_tuple = tuple,
    };
    work->key = psv->key;
    work->update = update;
    return domain->guard < HCA_DIF_CRC32 || tuple >> 32 == 0 ||
           tuple >> 32 == UINT32_MAX;
}

void hca_cx4_describe_bad_block(const HcaBadBlock *bad, uint8_t *entry)
{
    static const uint16_t syndromes[HCA_DIF_FIELDS] = {
        [HCA_DIF_GUARD] = 1 << 13,
        [HCA_DIF_APPLICATION_TAG] = 1 << 12,
        [HCA_DIF_REFERENCE_TAG] = 1 << 11,
    };
    const HcaDifError *error = &bad->error;
    /* The guard and the application tag share a word. */
    unsigned shift =
        error->field == HCA_DIF_GUARD ? 32U - 8U * bad->guard_size : 0;
    uint8_t *values = entry + CX4_BYTE(error->field == HCA_DIF_REFERENCE_TAG
                                           ? CARRIED_REFERENCE
                                           : CARRIED);

    hca_put32(values, error->carried << shift);
    hca_put32(values + sizeof(uint32_t), error->computed << shift);
    cx4_put(entry, SYNDROME, syndromes[error->field]);
    cx4_put(entry, IN_MEMORY, bad->in_memory);
    cx4_put(entry, KEY, bad->key);
    cx4_put64(entry, OFFSET, error->offset);
}
