/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes saved state by tables of fields. */
#include "base/snapshot.h"

/* A record or a list that is being filled. */
typedef struct Level Level;
struct Level {
    Level *outer;
    GVariantBuilder values;
    bool is_list;
    size_t count; /* of the values that could not be left out */
};

struct HcaSaver {
    Level *level;
    void *scope;
    bool zeroes_too;
    GError *refusal;
};

static void open_level(HcaSaver *saver, bool is_list)
{
    Level *level = g_new0(Level, 1);

    level->outer = saver->level;
    level->is_list = is_list;
    g_variant_builder_init(&level->values, is_list ? G_VARIANT_TYPE("aa{sv}")
                                                   : G_VARIANT_TYPE_VARDICT);
    saver->level = level;
}

static GVariant *close_level(HcaSaver *saver)
{
    g_autofree Level *level = saver->level;

    saver->level = level->outer;
    return g_variant_builder_end(&level->values);
}

static void add(HcaSaver *saver, const char *name, GVariant *value, bool needed)
{
    g_assert(!saver->level->is_list);
    if (!needed && !saver->zeroes_too) {
        g_variant_unref(g_variant_ref_sink(value));
        return;
    }
    g_variant_builder_add_value(
        &saver->level->values,
        g_variant_new_dict_entry(g_variant_new_string(name),
                                 g_variant_new_variant(value)));
    saver->level->count += needed;
}

static void add_number(HcaSaver *saver, const char *name, uint64_t value,
                       uint64_t absent)
{
    if (value != absent || saver->zeroes_too) {
        add(saver, name, g_variant_new_uint64(value), value != absent);
    }
}

static void close_as(HcaSaver *saver, const char *name)
{
    bool needed = saver->level->count;
    GVariant *value = close_level(saver);

    add(saver, name, value, needed);
}

static void end_item(HcaSaver *saver)
{
    if (!saver->level->is_list) {
        GVariant *item = close_level(saver);

        /* Flattens it, as a tree of values takes many times the memory. */
        g_variant_get_data(item);
        g_variant_builder_add_value(&saver->level->values, item);
        saver->level->count++;
    }
}

void hca_save_next(HcaSaver *saver)
{
    end_item(saver);
    open_level(saver, false);
}

void hca_save_number(HcaSaver *saver, const char *name, uint64_t value)
{
    add_number(saver, name, value, 0);
}

void hca_save_array(HcaSaver *saver, const char *name, const void *elements,
                    size_t count, size_t size)
{
    static const char *const types[] = {
        [1] = "y", [2] = "q", [4] = "u", [8] = "t"
    };

    count = (hca_trimmed_length(elements, count * size) + size - 1) / size;
    if (count) {
        add(saver, name,
            g_variant_new_fixed_array(G_VARIANT_TYPE(types[size]), elements,
                                      count, size),
            true);
    }
}

/* Without those at the end that hold nothing. */
static void save_records(HcaSaver *saver, const HcaStateField *field,
                         char *first)
{
    g_autoptr(GPtrArray) items =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    size_t used = 0;

    for (size_t i = 0; i < field->count; i++) {
        open_level(saver, false);
        hca_save_fields(saver, field->fields, first + i * field->size);
        used = saver->level->count ? i + 1 : used;
        g_ptr_array_add(items, g_variant_ref_sink(close_level(saver)));
    }
    if (used) {
        add(saver, field->name,
            g_variant_new_array(NULL, (GVariant **)items->pdata, used), true);
    }
}

static void save_field(HcaSaver *saver, const HcaStateField *field, void *owner)
{
    void *member = (char *)owner + field->offset;

    switch (field->kind) {
    case HCA_FIELD_NUMBER:
    case HCA_FIELD_SETTING:
        add_number(saver, field->name, hca_element_get(member, field->size),
                   field->absent);
        break;
    case HCA_FIELD_ARRAY:
        hca_save_array(saver, field->name, member, field->count, field->size);
        break;
    case HCA_FIELD_TIMER:
        hca_save_number(saver, field->name,
                        (uint64_t)((HcaSoftTimer *)member)->deadline);
        break;
    case HCA_FIELD_POINTER:
        hca_save_number(saver, field->name,
                        *(void **)member ? field->codec->number_of(
                                               saver->scope, *(void **)member)
                                         : 0);
        break;
    case HCA_FIELD_RECORD:
        open_level(saver, false);
        hca_save_fields(saver, field->fields, member);
        close_as(saver, field->name);
        break;
    case HCA_FIELD_RECORDS:
        save_records(saver, field, member);
        break;
    case HCA_FIELD_INCLUDE:
        hca_save_fields(saver, field->fields, member);
        break;
    case HCA_FIELD_CUSTOM:
        open_level(saver, false);
        field->save(saver, owner);
        close_as(saver, field->name);
        break;
    case HCA_FIELD_LIST:
        open_level(saver, true);
        field->save(saver, owner);
        end_item(saver);
        close_as(saver, field->name);
        break;
    default:
        if (field->save) {
            field->save(saver, owner);
        }
    }
}

void hca_save_fields(HcaSaver *saver, const HcaStateField *fields, void *owner)
{
    for (; fields->kind; fields++) {
        save_field(saver, fields, owner);
    }
}

void hca_save_zeroes_too(HcaSaver *saver)
{
    saver->zeroes_too = true;
}

void hca_save_set_scope(HcaSaver *saver, void *scope)
{
    saver->scope = scope;
}

void *hca_save_scope(const HcaSaver *saver)
{
    return saver->scope;
}

void hca_save_refuse(HcaSaver *saver, const char *format, ...)
{
    va_list arguments;

    if (!saver->refusal) {
        va_start(arguments, format);
        saver->refusal = g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_FAILED,
                                            format, arguments);
        va_end(arguments);
    }
}

HcaSaver *hca_saver_new(void)
{
    HcaSaver *saver = g_new0(HcaSaver, 1);

    open_level(saver, false);
    return saver;
}

GBytes *hca_saver_finish(HcaSaver *saver, GError **error)
{
    GBytes *bytes = hca_snapshot_seal(close_level(saver));

    if (saver->refusal) {
        g_propagate_error(error, saver->refusal);
        g_clear_pointer(&bytes, g_bytes_unref);
    }
    g_free(saver);
    return bytes;
}
