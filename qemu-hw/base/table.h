/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Objects by 24-bit handle. Handles go round, so that a stale one names nothing
 * for a long time.
 */
#ifndef HCA_BASE_TABLE_H
#define HCA_BASE_TABLE_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct HcaTable {
    GHashTable *objects;
    uint32_t last_handle;
} HcaTable;

void hca_table_init(HcaTable *table);
void hca_table_fini(HcaTable *table);
/* The caller's own limits keep the table from filling up. */
uint32_t hca_table_add(HcaTable *table, void *entry);
/* Has the next entry get this handle. False if that is taken or impossible. */
bool hca_table_set_next_handle(HcaTable *table, uint32_t handle);
/* Whether an entry has had it since the handles last started over. */
bool hca_table_has_given(const HcaTable *table, uint32_t handle);

/* For keys that a guest chooses: it cannot tell which of them will collide. */
guint hca_hash(uint64_t high, uint64_t low);
/* The same, in place of g_direct_hash() and g_int64_hash(). */
guint hca_direct_hash(const void *key);
guint hca_int64_hash(const void *key);

static inline void *hca_table_find(const HcaTable *table, uint32_t handle)
{
    return g_hash_table_lookup(table->objects, GUINT_TO_POINTER(handle));
}

static inline void hca_table_remove(HcaTable *table, uint32_t handle)
{
    g_hash_table_remove(table->objects, GUINT_TO_POINTER(handle));
}

#endif
