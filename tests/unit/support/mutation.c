/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "mutation.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct Walk {
    unsigned passed;
    unsigned place;
    unsigned how;
    GString *where;
} Walk;

static GVariant *change_number(GVariant *value, unsigned how)
{
    uint64_t old = g_variant_get_uint64(value);
    const uint64_t values[MUTATIONS] = {
        0,    old + 1, old - 1,  old + 2,    old * 2 + 4,
        0x7f, 0xff,    0xffffff, UINT32_MAX, UINT64_MAX,
    };

    return g_variant_new_uint64(values[how]);
}

static GVariant *change_array(GVariant *value, unsigned how)
{
    size_t count = g_variant_n_children(value);
    size_t length = g_variant_get_size(value);
    size_t size = count ? length / count : 0;
    g_autofree uint8_t *bytes = g_malloc0(2 * length + 1);

    g_variant_store(value, bytes);
    if (how == 0) {
        count /= 2;
    } else if (how == 1) {
        count *= 2;
    } else if (how == 2) {
        memset(bytes, 0xff, length);
    } else {
        bytes[length * (how - 3) / (MUTATIONS - 3)] ^= 1U << how % 8;
    }
    return g_variant_new_fixed_array(
        g_variant_type_element(g_variant_get_type(value)), bytes, count, size);
}

/* Leaves an item out, or has it twice. */
static GVariant *change_list(GVariant *list, unsigned how)
{
    size_t count = g_variant_n_children(list);
    GVariantBuilder items;

    g_variant_builder_init(&items, g_variant_get_type(list));
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GVariant) item = g_variant_get_child_value(list, i);
        unsigned copies = i == how / 2 % count ? how % 2 * 2 : 1;

        while (copies--) {
            g_variant_builder_add_value(&items, item);
        }
    }
    return g_variant_builder_end(&items);
}

/* NULL if the place is not in it. */
static GVariant *walk(Walk *w, GVariant *value);

static GVariant *with_child(GVariant *parent, size_t index, GVariant *child)
{
    GVariantBuilder children;

    g_variant_builder_init(&children, g_variant_get_type(parent));
    for (size_t i = 0; i < g_variant_n_children(parent); i++) {
        g_autoptr(GVariant) old = g_variant_get_child_value(parent, i);

        g_variant_builder_add_value(&children, i == index ? child : old);
    }
    return g_variant_builder_end(&children);
}

static GVariant *walk_children(Walk *w, GVariant *parent)
{
    for (size_t i = 0; i < g_variant_n_children(parent); i++) {
        g_autoptr(GVariant) child = g_variant_get_child_value(parent, i);
        GVariant *changed = walk(w, child);
        const char *name;

        if (!changed) {
            continue;
        }
        if (g_variant_is_of_type(child, G_VARIANT_TYPE("{sv}"))) {
            g_variant_get_child(child, 0, "&s", &name);
            g_string_append_printf(w->where, " of %s", name);
        } else if (g_variant_is_of_type(parent, G_VARIANT_TYPE("aa{sv}"))) {
            g_string_append_printf(w->where, " of item %zu", i);
        }
        return with_child(parent, i, changed);
    }
    return NULL;
}

static GVariant *walk(Walk *w, GVariant *value)
{
    const char *type = g_variant_get_type_string(value);
    bool is_list = g_str_equal(type, "aa{sv}");
    bool is_array = type[0] == 'a' && strlen(type) == 2;

    if ((is_list || is_array || type[0] == 't') &&
        (type[0] == 't' || g_variant_n_children(value)) &&
        w->passed++ == w->place) {
        g_string_append_printf(w->where, " change %u", w->how);
        if (is_list) {
            return change_list(value, w->how);
        }
        return is_array ? change_array(value, w->how)
                        : change_number(value, w->how);
    }
    return g_variant_is_container(value) && !is_array ? walk_children(w, value)
                                                      : NULL;
}

unsigned mutation_places(GVariant *record)
{
    Walk w = { .place = UINT_MAX };

    walk(&w, record);
    return w.passed;
}

GVariant *mutate(GVariant *record, unsigned place, unsigned how, GString *where)
{
    Walk w = { 0, place, how, where };
    GVariant *changed = walk(&w, record);

    return changed ? g_variant_ref_sink(changed) : g_variant_ref(record);
}
