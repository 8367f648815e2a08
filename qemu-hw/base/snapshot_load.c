/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Loads saved state by tables of fields, and checks each value. */
#include "base/snapshot.h"

#include <inttypes.h>
#include <string.h>

#define MAX_VALUES 256 /* in one record */
#define NO_INDEX UINT_MAX

typedef struct Value {
    char *name;
    GVariant *value;
    bool taken;
} Value;

/* A record that is being read. */
typedef struct Level Level;
struct Level {
    Level *outer;
    const char *name;
    unsigned index; /* in its list */
    size_t count;
    Value values[];
};

struct HcaLoader {
    Level *level;
    HcaTimerList *timers;
    void *scope;
    GError *failure;
};

bool hca_load_ok(const HcaLoader *loader)
{
    return !loader->failure;
}

bool hca_load_refuse(HcaLoader *loader, const char *format, ...)
{
    va_list arguments;

    if (!loader->failure) {
        va_start(arguments, format);
        loader->failure = g_error_new_valist(G_FILE_ERROR, G_FILE_ERROR_INVAL,
                                             format, arguments);
        va_end(arguments);
    }
    return false;
}

/* Such as /functions[1]/qps[0]/qpn. `name` may be empty. */
static char *place_of(const HcaLoader *loader, const char *name)
{
    g_autofree char *printable = g_strescape(name, NULL);
    GString *place = g_string_new(NULL);

    g_string_printf(place, "%s%.64s", *name ? "/" : "", printable);
    for (const Level *level = loader->level; level->outer;
         level = level->outer) {
        g_autofree char *step =
            g_strdup_printf(level->index == NO_INDEX ? "/%s" : "/%s[%u]",
                            level->name, level->index);

        g_string_prepend(place, step);
    }
    return g_string_free(place, false);
}

static bool check_at(HcaLoader *loader, const char *name, bool condition,
                     const char *complaint)
{
    if (!condition && !loader->failure) {
        g_autofree char *place = place_of(loader, name);

        hca_load_refuse(loader, "the saved state is damaged: at %s, %s",
                        *place ? place : "/", complaint);
    }
    return hca_load_ok(loader);
}

bool hca_load_check(HcaLoader *loader, bool condition, const char *complaint)
{
    return check_at(loader, "", condition, complaint);
}

/* `record` is NULL for one that is absent. */
static void enter(HcaLoader *loader, GVariant *record, const char *name,
                  unsigned index)
{
    size_t given = record ? g_variant_n_children(record) : 0;
    size_t count = MIN(given, MAX_VALUES);
    Level *level = g_malloc0(sizeof(Level) + count * sizeof(Value));

    *level = (Level){ loader->level, name, index, count };
    loader->level = level;
    for (size_t i = 0; i < count; i++) {
        g_variant_get_child(record, i, "{sv}", &level->values[i].name,
                            &level->values[i].value);
    }
    hca_load_check(loader, given == count, "there are too many values");
}

static void leave(HcaLoader *loader)
{
    g_autofree Level *level = loader->level;

    for (size_t i = 0; i < level->count; i++) {
        Value *value = &level->values[i];

        if (!value->taken && !loader->failure) {
            g_autofree char *place = place_of(loader, value->name);

            hca_load_refuse(loader,
                            "the saved state has %s, which this release does "
                            "not know: use the release that saved it, or a "
                            "later one",
                            place);
        }
        g_free(value->name);
        g_variant_unref(value->value);
    }
    loader->level = level->outer;
}

/* NULL if it is absent, and after a failure. */
static GVariant *take(HcaLoader *loader, const char *name, const char *type)
{
    Level *level = loader->level;

    for (size_t i = 0; i < level->count; i++) {
        Value *value = &level->values[i];

        if (!strcmp(value->name, name)) {
            value->taken = true;
            return check_at(
                       loader, name,
                       g_variant_is_of_type(value->value, G_VARIANT_TYPE(type)),
                       "the value has the wrong type")
                       ? value->value
                       : NULL;
        }
    }
    return NULL;
}

static uint64_t take_number(HcaLoader *loader, const char *name,
                            uint64_t absent)
{
    GVariant *value = take(loader, name, "t");

    return value ? g_variant_get_uint64(value) : absent;
}

static bool check_range(HcaLoader *loader, const char *name, bool in_range)
{
    return check_at(loader, name, in_range, "the value is out of range");
}

uint64_t hca_load_number(HcaLoader *loader, const char *name, uint64_t most)
{
    uint64_t value = take_number(loader, name, 0);

    return check_range(loader, name, value <= most) ? value : 0;
}

static bool fits_in(uint64_t value, size_t size)
{
    return size == sizeof(value) || !(value >> size * CHAR_BIT);
}

/* 0 unless it is an array of unsigned integers. */
static size_t element_size(GVariant *array)
{
    static const char types[] = "yqut";
    const char *type = strchr(types, g_variant_get_type_string(array)[1]);

    return type ? 1U << (type - types) : 0;
}

bool hca_load_array(HcaLoader *loader, const char *name, void *elements,
                    size_t count, size_t size)
{
    GVariant *array = take(loader, name, "a*");
    /* The member may have been narrower when it was saved. */
    size_t width = array ? element_size(array) : size;
    size_t given = 0;
    const char *source =
        array && width ? g_variant_get_fixed_array(array, &given, width) : NULL;
    size_t used;

    if (!check_at(loader, name, width && width <= size && given <= count,
                  "the array is too long, or of the wrong type")) {
        return false;
    }
    /* Memory that was never written costs the host nothing: keep it so. */
    used = hca_trimmed_length(elements, count * size);
    if (used) {
        memset(elements, 0, used);
    }
    if (given && width == size) {
        memcpy(elements, source, given * size);
        return true;
    }
    for (size_t i = 0; i < given; i++) {
        hca_element_set((char *)elements + i * size, size,
                        hca_element_get(source + i * width, width));
    }
    return true;
}

static void load_number(HcaLoader *loader, const HcaStateField *field,
                        void *member)
{
    uint64_t value = take_number(loader, field->name, field->absent);

    if (check_range(loader, field->name,
                    value >= field->least && value <= field->most &&
                        fits_in(value, field->size))) {
        hca_element_set(member, field->size, value);
    }
}

static void compare_setting(HcaLoader *loader, const HcaStateField *field,
                            void *member)
{
    uint64_t saved = take_number(loader, field->name, 0);
    uint64_t own = hca_element_get(member, field->size);

    if (saved != own) {
        g_autofree char *place = place_of(loader, field->name);

        hca_load_refuse(loader,
                        "the saved adapter has %" PRIu64 " for %s, and this "
                        "one %" PRIu64 ": give both the same properties",
                        saved, place, own);
    }
}

static void load_timer(HcaLoader *loader, const HcaStateField *field,
                       HcaSoftTimer *timer)
{
    int64_t deadline =
        (int64_t)hca_load_number(loader, field->name, HCA_MAX_TIME);

    hca_soft_timer_fini(timer);
    if (deadline) {
        hca_soft_timer_set_at(loader->timers, timer, deadline);
    }
}

static void load_pointer(HcaLoader *loader, const HcaStateField *field,
                         void **pointer)
{
    uint32_t number =
        (uint32_t)hca_load_number(loader, field->name, UINT32_MAX);

    *pointer =
        number ? field->codec->find(loader->scope, number, field->target_kind)
               : NULL;
    check_at(loader, field->name, *pointer || !number,
             "there is no such object");
}

static void load_items(HcaLoader *loader, const HcaStateField *field,
                       void *owner)
{
    GVariant *list = take(loader, field->name, "aa{sv}");
    size_t given = list ? g_variant_n_children(list) : 0;
    bool is_array = field->kind == HCA_FIELD_RECORDS;

    check_at(loader, field->name, given <= field->count,
             "the list is too long");
    for (unsigned i = 0;
         i < (is_array ? field->count : given) && hca_load_ok(loader); i++) {
        g_autoptr(GVariant) item =
            i < given ? g_variant_get_child_value(list, i) : NULL;

        enter(loader, item, field->name, i);
        if (is_array) {
            hca_load_fields(loader, field->fields,
                            (char *)owner + field->offset + i * field->size);
        } else {
            hca_load_check(loader, field->load(loader, owner),
                           "the item is impossible");
        }
        leave(loader);
    }
}

static void run_hook(HcaLoader *loader, const HcaStateField *field, void *owner)
{
    if (field->load && hca_load_ok(loader)) {
        hca_load_check(loader, field->load(loader, owner),
                       "the values contradict each other");
    }
}

static void load_field(HcaLoader *loader, const HcaStateField *field,
                       void *owner)
{
    void *member = (char *)owner + field->offset;

    switch (field->kind) {
    case HCA_FIELD_NUMBER:
        load_number(loader, field, member);
        break;
    case HCA_FIELD_SETTING:
        compare_setting(loader, field, member);
        break;
    case HCA_FIELD_ARRAY:
        hca_load_array(loader, field->name, member, field->count, field->size);
        break;
    case HCA_FIELD_TIMER:
        load_timer(loader, field, member);
        break;
    case HCA_FIELD_POINTER:
        load_pointer(loader, field, member);
        break;
    case HCA_FIELD_RECORD:
    case HCA_FIELD_CUSTOM:
        enter(loader, take(loader, field->name, "a{sv}"), field->name,
              NO_INDEX);
        if (field->fields) {
            hca_load_fields(loader, field->fields, member);
        }
        run_hook(loader, field, owner);
        leave(loader);
        break;
    case HCA_FIELD_INCLUDE:
        hca_load_fields(loader, field->fields, member);
        break;
    case HCA_FIELD_RECORDS:
    case HCA_FIELD_LIST:
        load_items(loader, field, owner);
        break;
    default:
        run_hook(loader, field, owner);
    }
}

bool hca_load_fields(HcaLoader *loader, const HcaStateField *fields,
                     void *owner)
{
    for (; fields->kind && hca_load_ok(loader); fields++) {
        load_field(loader, fields, owner);
    }
    return hca_load_ok(loader);
}

unsigned hca_load_index(const HcaLoader *loader)
{
    return loader->level->index;
}

void hca_load_set_scope(HcaLoader *loader, void *scope)
{
    loader->scope = scope;
}

void *hca_load_scope(const HcaLoader *loader)
{
    return loader->scope;
}

HcaLoader *hca_loader_new(GBytes *bytes, HcaTimerList *timers, GError **error)
{
    g_autoptr(GVariant) record = hca_snapshot_open(bytes, error);
    HcaLoader *loader;

    if (!record) {
        return NULL;
    }
    loader = g_new0(HcaLoader, 1);
    loader->timers = timers;
    enter(loader, record, "", NO_INDEX);
    return loader;
}

bool hca_loader_finish(HcaLoader *loader, GError **error)
{
    bool ok;

    leave(loader);
    ok = hca_load_ok(loader);
    if (!ok) {
        g_propagate_error(error, loader->failure);
    }
    g_free(loader);
    return ok;
}
