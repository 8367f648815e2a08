/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Maps each function's CM communication IDs to unique ones on the wire. */
#include "sriov/cm_ids.h"

#include "base/table.h"

/* A REQ is needed only until its reply goes out, so a short history will do. */
#define RECENT_REQUESTS 1024

enum {
    OPEN,
    ENDED,
    PHASES
};

/* For each function. Beyond these, the least recently used ID is forgotten. */
static const guint limits[PHASES] = { [OPEN] = 65536, [ENDED] = 1024 };

typedef struct Id {
    uint32_t own;
    uint32_t wire;
    uint8_t function;
    uint8_t phase;
    GList link;
} Id;

typedef struct Owner {
    GHashTable *by_own;
    GQueue phases[PHASES];
} Owner;

typedef struct Request {
    uint32_t peer_id;
    uint16_t slid;
    uint8_t function;
} Request;

struct HcaCmIds {
    GHashTable *by_wire;
    Owner owners[HCA_MAX_FUNCTIONS];
    Request requests[RECENT_REQUESTS];
    unsigned request_count;
};

HcaCmIds *hca_cm_ids_new(void)
{
    HcaCmIds *ids = g_new0(HcaCmIds, 1);

    ids->by_wire = g_hash_table_new_full(hca_direct_hash, NULL, NULL, g_free);
    for (unsigned i = 0; i < HCA_MAX_FUNCTIONS; i++) {
        ids->owners[i].by_own = g_hash_table_new(hca_direct_hash, NULL);
    }
    return ids;
}

void hca_cm_ids_free(HcaCmIds *ids)
{
    for (unsigned i = 0; i < HCA_MAX_FUNCTIONS; i++) {
        g_hash_table_destroy(ids->owners[i].by_own);
    }
    g_hash_table_destroy(ids->by_wire);
    g_free(ids);
}

static void trim(HcaCmIds *ids, Owner *owner, unsigned phase, guint limit)
{
    while (owner->phases[phase].length > limit) {
        Id *id = g_queue_pop_head_link(&owner->phases[phase])->data;

        g_hash_table_remove(owner->by_own, GUINT_TO_POINTER(id->own));
        g_hash_table_remove(ids->by_wire, GUINT_TO_POINTER(id->wire));
    }
}

void hca_cm_ids_forget(HcaCmIds *ids, unsigned function)
{
    trim(ids, &ids->owners[function], OPEN, 0);
    trim(ids, &ids->owners[function], ENDED, 0);
}

static void touch(HcaCmIds *ids, Id *id, unsigned phase)
{
    Owner *owner = &ids->owners[id->function];

    if (id->link.data) {
        g_queue_unlink(&owner->phases[id->phase], &id->link);
    }
    id->link.data = id;
    id->phase = (uint8_t)phase;
    g_queue_push_tail_link(&owner->phases[phase], &id->link);
    trim(ids, owner, phase, limits[phase]);
}

uint32_t hca_cm_id_to_wire(HcaCmIds *ids, unsigned function, uint32_t own,
                           bool ends)
{
    GHashTable *by_own = ids->owners[function].by_own;
    Id *id = g_hash_table_lookup(by_own, GUINT_TO_POINTER(own));

    if (!id) {
        id = g_new(Id, 1);
        *id = (Id){ .own = own, .wire = own, .function = (uint8_t)function };
        while (!id->wire || g_hash_table_contains(ids->by_wire,
                                                  GUINT_TO_POINTER(id->wire))) {
            id->wire = g_random_int();
        }
        g_hash_table_insert(by_own, GUINT_TO_POINTER(own), id);
        g_hash_table_insert(ids->by_wire, GUINT_TO_POINTER(id->wire), id);
    }
    touch(ids, id, ends ? ENDED : OPEN);
    return id->wire;
}

unsigned hca_cm_id_from_wire(HcaCmIds *ids, uint32_t *wire, bool ends)
{
    Id *id = g_hash_table_lookup(ids->by_wire, GUINT_TO_POINTER(*wire));

    if (!id) {
        return 0;
    }
    touch(ids, id, ends ? ENDED : id->phase);
    *wire = id->own;
    return id->function;
}

void hca_cm_note_request(HcaCmIds *ids, uint16_t slid, uint32_t peer_id,
                         unsigned function)
{
    ids->requests[ids->request_count++ % RECENT_REQUESTS] =
        (Request){ peer_id, slid, (uint8_t)function };
}

unsigned hca_cm_find_request(const HcaCmIds *ids, uint16_t slid,
                             uint32_t peer_id)
{
    for (unsigned age = 1; age <= RECENT_REQUESTS; age++) {
        const Request *request =
            &ids->requests[(ids->request_count - age) % RECENT_REQUESTS];

        if (request->slid == slid && request->peer_id == peer_id) {
            return request->function;
        }
    }
    return 0;
}

static const HcaStateField id_fields[] = {
    HCA_NUMBER("own", Id, own),
    HCA_BETWEEN("wire", Id, wire, 1, UINT32_MAX),
    HCA_UP_TO("function", Id, function, HCA_MAX_FUNCTIONS - 1),
    HCA_UP_TO("phase", Id, phase, PHASES - 1),
    HCA_REBUILT(Id, link),
    HCA_REBUILT(Owner, by_own, phases),
    { 0 },
};

/* The least recently used come first. */
static void save_ids(HcaSaver *saver, void *owner)
{
    HcaCmIds *ids = owner;

    for (unsigned i = 0; i < HCA_MAX_FUNCTIONS * PHASES; i++) {
        for (GList *link = ids->owners[i / PHASES].phases[i % PHASES].head;
             link; link = link->next) {
            hca_save_next(saver);
            hca_save_fields(saver, id_fields, link->data);
        }
    }
}

static bool load_id(HcaLoader *loader, void *owner)
{
    HcaCmIds *ids = owner;
    Id saved = { 0 };
    GHashTable *by_own;
    Id *id;

    if (!hca_load_fields(loader, id_fields, &saved)) {
        return false;
    }
    by_own = ids->owners[saved.function].by_own;
    if (g_hash_table_contains(by_own, GUINT_TO_POINTER(saved.own)) ||
        g_hash_table_contains(ids->by_wire, GUINT_TO_POINTER(saved.wire))) {
        return false;
    }
    id = g_memdup2(&saved, sizeof(saved));
    g_hash_table_insert(by_own, GUINT_TO_POINTER(id->own), id);
    g_hash_table_insert(ids->by_wire, GUINT_TO_POINTER(id->wire), id);
    touch(ids, id, id->phase);
    return true;
}

static const HcaStateField request_fields[] = {
    HCA_NUMBER("peer_id", Request, peer_id),
    HCA_NUMBER("slid", Request, slid),
    HCA_UP_TO("function", Request, function, HCA_MAX_FUNCTIONS - 1),
    { 0 },
};

const HcaStateField hca_cm_ids_fields[] = {
    HCA_LIST("by_wire", HcaCmIds, by_wire, UINT32_MAX, save_ids, load_id),
    HCA_RECORDS("requests", HcaCmIds, requests, request_fields),
    HCA_NUMBER("request_count", HcaCmIds, request_count),
    HCA_REBUILT(HcaCmIds, owners),
    { 0 },
};
