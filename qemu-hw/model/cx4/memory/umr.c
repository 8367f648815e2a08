/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decodes a UMR work request into an update of a key. */
#include "model/cx4/memory/umr.h"

#include "memory/access.h"
#include "model/cx4/memory/key.h"
#include "model/cx4/memory/signature.h"
#include "model/cx4/shared/command.h"

#define UMR_CONTEXT 48

/* In a UMR. */
enum {
    UMR_INLINE = CX4_FIELD(0x00, 1),
    UMR_MUST_BE_VALID = CX4_FIELD(0x01, 1),
    UMR_MUST_BE_FREE = CX4_FIELD(0x02, 1),
    UMR_HAS_OFFSET = CX4_FIELD(0x03, 1),
    UMR_MUST_BE_OWN = CX4_FIELD(0x04, 1),
    UMR_SEGMENTS = CX4_FIELD(0x20, 16),
    UMR_OFFSET_LOW = CX4_FIELD(0x30, 16),
    UMR_MASK = CX4_FIELD(0x40, 64),
    UMR_OFFSET_HIGH = CX4_FIELD(0x80, 32),
};

/* The QP that manages all keys has no PD, so the list's own key decides. */
static bool read_list(HcaQp *qp, const uint8_t *pointer, uint8_t *list,
                      uint32_t length)
{
    HcaScatter scatter = { 1, { hca_connectx_decode_sge(pointer) } };
    const HcaKey *key =
        hca_key_lookup(qp->object.function, scatter.sges[0].key);
    HcaObject *pd = qp->params.pd;

    if (!pd && key && qp->params.privileged) {
        pd = key->pd;
    }
    return pd && hca_scatter_read(pd, &scatter, 0, list, length, NULL);
}

static bool decode_entries(HcaQp *qp, const HcaKey *key, const uint8_t *umr,
                           const uint8_t *rest, size_t room)
{
    HcaCx4SendCopy *copy = &hca_cx4(hca_host_of(&qp->object))->send_copy;
    uint32_t segments = cx4_get(umr, UMR_SEGMENTS);
    uint32_t length = segments * CX4_SEGMENT;
    g_autofree uint8_t *list = NULL;

    if (!cx4_get(umr, UMR_INLINE)) {
        list = g_malloc(length);
        hca_sched_spend(&qp->sched, length);
    }
    if (list ? room < CX4_SEGMENT || !read_list(qp, rest, list, length)
             : room < length) {
        return false;
    }
    g_free(copy->entries);

    if (cx4_get(umr, UMR_HAS_OFFSET)) {
        copy->update.first = ((uint64_t)cx4_get(umr, UMR_OFFSET_HIGH) << 16 |
                              cx4_get(umr, UMR_OFFSET_LOW)) *
                             hca_cx4_entries_per_segment(key);
    }
    return hca_cx4_decode_key_entries(key, list ? list : rest, segments,
                                      &copy->update, &copy->entries);
}

/* Without an offset, its field is the size of a signature behind the list. */
static bool decode_signature(HcaQp *qp, const uint8_t *umr, const uint8_t *rest,
                             size_t room, uint32_t key)
{
    size_t list = cx4_get(umr, UMR_SEGMENTS) * (size_t)CX4_SEGMENT;
    size_t size = cx4_get(umr, UMR_OFFSET_LOW) * (size_t)CX4_SEGMENT;

    if (cx4_get(umr, UMR_HAS_OFFSET)) {
        return true;
    }
    return !cx4_get(umr, UMR_OFFSET_HIGH) &&
           (!size ||
            (size == CX4_BSF_SIZE && cx4_get(umr, UMR_INLINE) &&
             list + size <= room && hca_cx4_decode_bsf(qp, rest + list, key)));
}

/* The opcode under which fault rules and fences see this update. */
static HcaWorkOpcode opcode_of(const HcaQp *qp, const HcaKeyUpdate *update)
{
    if (update->fields & HCA_UPDATE_VALID && !update->valid) {
        return HCA_WORK_INVALIDATE;
    }
    return qp->params.privileged ? HCA_WORK_REGISTER : HCA_WORK_BIND;
}

bool hca_cx4_decode_umr(HcaQp *qp, const uint8_t *umr, const uint8_t *rest,
                        size_t room, HcaSendWork *work)
{
    HcaKeyUpdate *update = &hca_cx4(hca_host_of(&qp->object))->send_copy.update;
    const uint8_t *context = umr + UMR_CONTEXT;
    const HcaKey *key = hca_key_find_any(qp->object.function, work->key);
    uint64_t unknown =
        hca_cx4_decode_key(context, cx4_get64(umr, UMR_MASK), update);

    update->must_be_valid = cx4_get(umr, UMR_MUST_BE_VALID);
    update->must_be_free = cx4_get(umr, UMR_MUST_BE_FREE);
    /*
     * libmlx5 invalidates a process's own key as a window, though it has no QP.
     */
    update->must_be_own = cx4_get(umr, UMR_MUST_BE_OWN) &&
                          !(key && key->object.owner && !key->qp);
    work->opcode = opcode_of(qp, update);
    work->update = update;
    if (unknown || !decode_signature(qp, umr, rest, room, work->key) ||
        (update->fields & HCA_UPDATE_BOUND && update->bound &&
         cx4_get(context, CX4_KEY_QPN) != qp->qpn)) {
        return false;
    }
    /*
     * The core refuses a key that does not exist. A flush may take a whole ring
     * at once, so it must not read lists, which can have 1 MiB each.
     */
    return !key || !cx4_get(umr, UMR_SEGMENTS) ||
           qp->attr.state >= HCA_QPS_SQE ||
           decode_entries(qp, key, umr, rest, room);
}
