/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Why a key did not allow what was asked of it. */
#include "memory/diagnosis.h"

#include "memory/mutable_key.h"

#include <inttypes.h>

static const char *noun(const HcaKey *key)
{
    return key->object.kind == HCA_KIND_WINDOW ? "window" : "region";
}

const char *hca_right_name(unsigned rights)
{
    static const char *const names[] = {
        "LOCAL_WRITE", "REMOTE_WRITE", "REMOTE_READ",      "REMOTE_ATOMIC",
        "MW_BIND",     "FLUSH_GLOBAL", "FLUSH_PERSISTENT",
    };

    return names[g_bit_nth_lsf(rights, -1)];
}

static char *describe_range(const HcaKey *key, const HcaAccess *access)
{
    uint64_t start = access->address - key->iova;
    uint64_t size = hca_key_size(key);
    g_autofree char *how = NULL;

    if (access->address < key->iova) {
        how = g_strdup_printf("starts %" PRIu64 " bytes before", -start);
    } else if (start >= size) {
        how = g_strdup_printf("starts %" PRIu64 " bytes past the end of",
                              start - size);
    } else {
        return g_strdup_printf("overran its %s (%" PRIu64 " bytes at 0x%" PRIx64
                               ") by %" PRIu64 " bytes",
                               noun(key), size, key->iova,
                               access->length - (size - start));
    }
    return g_strdup_printf("%s its %s (%" PRIu64 " bytes at 0x%" PRIx64 ")",
                           how, noun(key), size, key->iova);
}

/* NULL if the key names a valid region or window of that PD. */
static char *describe_identity(const HcaKey *key, const HcaObject *pd,
                               uint32_t value)
{
    if (!key) {
        return g_strdup_printf("names no region or window %s",
                               hca_key_is_gone(pd->function, value)
                                   ? "any more: it was deregistered"
                                   : "that there has ever been");
    }
    if (!key->valid) {
        return g_strdup_printf(
            "names a %s that is not %s at present", noun(key),
            key->object.kind == HCA_KIND_WINDOW ? "bound" : "registered");
    }
    if (hca_key_value(key) != value) {
        return g_strdup_printf("is stale or wrong: that %s's key is 0x%x",
                               noun(key), hca_key_value(key));
    }
    if (key->pd != pd) {
        return g_strdup_printf("names a %s of PD %u, but the QP is in PD %u",
                               noun(key), key->pd->handle, pd->handle);
    }
    return NULL;
}

static char *describe_denial(const HcaAccess *access)
{
    const HcaKey *key = hca_key_find_any(access->pd->function, access->key);
    char *wrong = describe_identity(key, access->pd, access->key);

    if (wrong) {
        return wrong;
    }
    if (access->rights & ~key->access) {
        return g_strdup_printf("needs IBV_ACCESS_%s, which its %s lacks",
                               hca_right_name(access->rights & ~key->access),
                               noun(key));
    }
    if (!hca_key_covers(key, access->address, access->length)) {
        return describe_range(key, access);
    }
    if (access->remote_qp && key->qp) {
        return g_strdup_printf("names a window that is bound to QP %u",
                               key->qp->qpn);
    }
    return g_strdup("names a window, which only a peer can use");
}

static const char *access_name(unsigned rights)
{
    if (rights & (HCA_MAY_WRITE | HCA_MAY_WRITE_LOCALLY)) {
        return "write";
    }
    if (rights & HCA_MAY_ATOMIC) {
        return "atomic";
    }
    return rights & ~HCA_MAY_READ ? "flush" : "read";
}

void hca_blame_access(const HcaAccess *access)
{
    g_autofree char *denial = describe_denial(access);

    hca_blame(access->pd->function,
              "a %s %s of %" PRIu64 " bytes at 0x%" PRIx64 " with %s 0x%x %s",
              access->remote_qp ? "remote" : "local",
              access_name(access->rights), access->length, access->address,
              access->remote_qp ? "rkey" : "lkey", access->key, denial);
}

void hca_blame_invalidation(HcaKeyUser *qp, HcaObject *pd, uint32_t value)
{
    HcaFunction *function = qp->object.function;
    const HcaKey *key = hca_key_find_any(function, value);
    g_autofree char *wrong = describe_identity(key, pd, value);
    const char *reason = wrong;

    if (key && key->object.users) {
        reason = "names a region that has windows bound to it";
    } else if (!wrong) {
        reason = key->qp && key->qp != qp
                     ? "names a window that is bound to another QP"
                     : "names neither a type 2 window nor a fast-registered "
                       "region that its user may invalidate";
    }
    hca_blame(function, "the key to invalidate, 0x%x, %s", value, reason);
}

static char *describe_binding(HcaKeyUser *qp, uint32_t key,
                              const HcaBinding *binding)
{
    const HcaKey *window = hca_key_find_any(qp->object.function, key);
    bool writes = binding->access & (HCA_MAY_WRITE | HCA_MAY_ATOMIC);
    HcaAccess access = {
        .pd = qp->pd,
        .key = binding->region_key,
        .address = binding->address,
        .length = binding->length,
        .rights = HCA_MAY_BIND | (writes ? HCA_MAY_WRITE_LOCALLY : 0),
    };

    if (!window || window->object.kind != HCA_KIND_WINDOW ||
        window->pd != qp->pd) {
        return g_strdup("names no window of the QP's PD");
    }
    if (window->type == HCA_WINDOW_2 && (window->valid || !binding->length)) {
        return g_strdup("is of type 2, so it must be invalid before, and have "
                        "a length");
    }
    if (binding->access & ~HCA_MAY_REMOTE ||
        (window->type == HCA_WINDOW_1 && binding->zero_based)) {
        return g_strdup("has access flags that such a window cannot have");
    }
    return describe_denial(&access);
}

void hca_blame_binding(HcaKeyUser *qp, uint32_t key, const HcaBinding *binding)
{
    g_autofree char *reason = describe_binding(qp, key, binding);

    hca_blame(qp->object.function,
              "the binding of window 0x%x to %" PRIu64 " bytes at 0x%" PRIx64
              " with lkey 0x%x %s",
              key, binding->length, binding->address, binding->region_key,
              reason);
}
