/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Memory keys. A key is its handle << 8 | a byte that the guest chooses. It is
 * free or valid, and registration, binding and invalidation all update it.
 */
#ifndef HCA_MEMORY_KEY_H
#define HCA_MEMORY_KEY_H

#include "base/snapshot.h"
#include "function/function.h"

#define HCA_KEY_HANDLE_SHIFT 8

typedef enum HcaKeyType {
    HCA_PAGED_REGION,
    HCA_PHYSICAL_REGION,
    HCA_DEVICE_REGION,
    HCA_FAST_REGION, /* paged, and updated by work requests */
    HCA_WINDOW_1,
    HCA_WINDOW_2,
    HCA_TABLE_REGION,     /* its one entry leads to the driver's page tables */
    HCA_INTEGRITY_REGION, /* its capacity is in extents */
    HCA_LIST_KEY,         /* see mutable_key.h */
    HCA_KEY_TYPES,
} HcaKeyType;

typedef struct HcaIntegrity HcaIntegrity;

/* A part of an indirect key, and where it starts in that. */
typedef struct HcaKeySegment {
    HcaSge part;
    uint64_t start;
    uint16_t stride; /* how far its address moves with each repeat */
} HcaKeySegment;

/* All that keys know of a QP. It is the start of each HcaQp. */
typedef struct HcaKeyUser {
    HcaObject object;
    HcaObject *pd;
    uint32_t qpn;
    bool privileged;
    bool owns_all_keys; /* in every PD */
    GQueue windows;     /* the keys that are bound to it */
} HcaKeyUser;

struct HcaKey {
    HcaObject object; /* its users are the windows bound to it */
    HcaKeyType type;
    HcaObject *pd;
    bool valid;
    uint8_t key_byte;
    uint8_t log_page_size;
    unsigned access;
    uint64_t iova;
    uint64_t length;
    uint64_t wire_length; /* takes its place while the key is signed */
    uint64_t first_byte;  /* in the first page, device memory or the parent */

    uint32_t capacity;
    uint64_t *pages;
    HcaKeySegment *segments;
    bool equal_segments;     /* each is as long as log_page_size says */
    uint32_t block_segments; /* so many of the first ones repeat; 0 for none */
    uint32_t repeats;
    HcaIntegrity *integrity;

    /* A list key has any of these. A table region is always on demand. */
    bool is_mutable;  /* work requests may update it */
    bool indirect;    /* its entries are ranges of other keys, not pages */
    bool on_demand;   /* an entry that is absent causes a page fault */
    bool is_signed;   /* accesses pass through the signature in `integrity` */
    bool invalidable; /* by a peer */

    HcaKey *parent; /* of a window: always a region */
    HcaKeyUser *qp; /* of a type 2 window */
    GList qp_link;
};

typedef struct HcaKeyParams {
    HcaKeyType type;
    HcaObject *pd;
    uint8_t key_byte;
    uint32_t capacity;
    HcaMapping mapping; /* unused by fast regions and windows */
    /* Only of a list key */
    bool is_mutable;
    bool indirect;
    bool on_demand;
    bool may_be_signed;
} HcaKeyParams;

/* The library allocates keys, as a model keeps nothing of its own in them. */
HcaResult hca_key_create(HcaFunction *function, const HcaKeyParams *params,
                         HcaKey **created);
HcaResult hca_key_destroy(HcaKey *key);
/* With capacity 0, changes only the PD, the key byte and the rights. */
HcaResult hca_key_modify(HcaKey *key, const HcaKeyParams *params);
HcaResult hca_key_write_pages(HcaKey *key, uint32_t first,
                              const uint64_t *pages, uint32_t count);
void hca_keys_destroy_all(HcaFunction *function);
/* Checks a key whose mapping was loaded, and binds it if it is a window. */
bool hca_key_restore(HcaKey *key, HcaKey *parent, HcaKeyUser *qp);

HcaKey *hca_key_from_handle(HcaFunction *function, uint32_t handle);
uint32_t hca_key_value(const HcaKey *key);
/* Whatever its state and its key byte. */
HcaKey *hca_key_find_any(HcaFunction *function, uint32_t key);
/* Whether its region or window existed once, and has been destroyed. */
bool hca_key_is_gone(HcaFunction *function, uint32_t key);
/* NULL unless the key is valid and has this key byte. */
HcaKey *hca_key_lookup(HcaFunction *function, uint32_t key);

/* Updates by work requests. Each returns whether it was allowed. */
bool hca_key_register(HcaKeyUser *qp, uint32_t key, const HcaMapping *mapping);
bool hca_key_register_integrity(HcaKeyUser *qp, uint32_t key,
                                const HcaIntegrityMapping *mapping);
bool hca_key_bind(HcaKeyUser *qp, uint32_t key, const HcaBinding *binding);
bool hca_key_invalidate(HcaKeyUser *qp, HcaObject *pd, uint32_t key,
                        bool remote);
void hca_keys_unbind_from(HcaKeyUser *qp);
/* Leaves only the peer of that QP its use. NULL undoes that. */
void hca_key_set_qp(HcaKey *key, HcaKeyUser *qp);

/* How many bytes requests can address. */
static inline uint64_t hca_key_size(const HcaKey *key)
{
    return key->is_signed ? key->wire_length : key->length;
}

static inline bool hca_key_covers(const HcaKey *key, uint64_t address,
                                  uint64_t length)
{
    uint64_t size = hca_key_size(key);

    return address >= key->iova && length <= size &&
           address - key->iova <= size - length;
}

/* Of an HcaFunction. Its PDs and QPs must load first. */
extern const HcaStateField hca_keys_fields[];

#endif
