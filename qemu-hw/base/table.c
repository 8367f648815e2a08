/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Allocates handles, and hashes keys that a guest chooses. */
#include "base/table.h"

#include <pthread.h>

/* As QP numbers, 0, 1 and 0xffffff have meanings of their own. */
#define FIRST_HANDLE 2
#define LAST_HANDLE 0xfffffe

void hca_table_init(HcaTable *table)
{
    *table = (HcaTable){ g_hash_table_new(NULL, NULL), LAST_HANDLE };
}

void hca_table_fini(HcaTable *table)
{
    g_hash_table_destroy(table->objects);
}

uint32_t hca_table_add(HcaTable *table, void *entry)
{
    uint32_t handle = table->last_handle;

    do {
        handle = handle < LAST_HANDLE ? handle + 1 : FIRST_HANDLE;
    } while (hca_table_find(table, handle));
    table->last_handle = handle;
    g_hash_table_insert(table->objects, GUINT_TO_POINTER(handle), entry);
    return handle;
}

bool hca_table_set_next_handle(HcaTable *table, uint32_t handle)
{
    if (handle < FIRST_HANDLE || handle > LAST_HANDLE ||
        hca_table_find(table, handle)) {
        return false;
    }
    table->last_handle = handle - 1;
    return true;
}

bool hca_table_has_given(const HcaTable *table, uint32_t handle)
{
    return handle >= FIRST_HANDLE && handle <= table->last_handle &&
           table->last_handle != LAST_HANDLE;
}

static uint64_t secrets[4];

static void choose_secrets(void)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(secrets); i++) {
        secrets[i] = (uint64_t)g_random_int() << 32 | g_random_int() | 1;
    }
}

guint hca_hash(uint64_t high, uint64_t low)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const uint32_t words[] = { high >> 32, high, low >> 32, low };
    uint64_t sum = 0;

    pthread_once(&once, choose_secrets);
    for (unsigned i = 0; i < G_N_ELEMENTS(words); i++) {
        sum += secrets[i] * words[i];
    }
    return (guint)(sum >> 32);
}

guint hca_direct_hash(const void *key)
{
    return hca_hash(0, (uintptr_t)key);
}

guint hca_int64_hash(const void *key)
{
    return hca_hash(0, *(const uint64_t *)key);
}
