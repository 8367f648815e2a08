/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Saved state: records of named values, described by tables. A value that is
 * absent is zero, and zeroes are left out, so a member that a later release
 * adds needs no new version. docs/development/saved-state.md has the format
 * and the rules.
 */
#ifndef HCA_BASE_SNAPSHOT_H
#define HCA_BASE_SNAPSHOT_H

#include "base/soft_timer.h"

#define HCA_SNAPSHOT_MAGIC "hcastate"
#define HCA_SNAPSHOT_VERSION 1
/* Leaves room to add any delay to a time or a position. */
#define HCA_MAX_TIME (INT64_MAX / 2)

/* Little-endian. A GVariant of type a{sv} follows. */
typedef struct HcaSnapshotHeader {
    char magic[8];
    uint32_t version;
    uint32_t crc; /* of what follows */
} HcaSnapshotHeader;

typedef struct HcaSaver HcaSaver;
typedef struct HcaLoader HcaLoader;

/* `owner` is the struct that the table describes. */
typedef void HcaSaveHook(HcaSaver *saver, void *owner);
typedef bool HcaLoadHook(HcaLoader *loader, void *owner);

/* How a pointer is saved as a number. NULL is 0. */
typedef struct HcaPointerCodec {
    uint64_t (*number_of)(void *scope, void *target);
    /* NULL if there is none. */
    void *(*find)(void *scope, uint32_t number, unsigned kind);
} HcaPointerCodec;

typedef enum HcaStateFieldKind {
    HCA_FIELD_END,
    HCA_FIELD_NUMBER,
    HCA_FIELD_SETTING,
    HCA_FIELD_ARRAY,
    HCA_FIELD_TIMER,
    HCA_FIELD_POINTER,
    HCA_FIELD_RECORD,
    HCA_FIELD_RECORDS,
    HCA_FIELD_INCLUDE,
    HCA_FIELD_CUSTOM,
    HCA_FIELD_LIST,
    HCA_FIELD_STEP,
} HcaStateFieldKind;

/* Fields load in their order. A table ends with { 0 }. */
typedef struct HcaStateField HcaStateField;
struct HcaStateField {
    HcaStateFieldKind kind;
    unsigned target_kind;
    const char *name;
    size_t offset;
    size_t size; /* of one element */
    size_t count;
    uint64_t least;
    uint64_t most;
    uint64_t absent;
    const HcaStateField *fields;
    const HcaPointerCodec *codec;
    HcaSaveHook *save;
    HcaLoadHook *load;
};

/*
 * `key` is the field's name in the format, which never changes. The C member
 * may be renamed or moved freely.
 */
#define HCA_MEMBER(type, member) (((type *)0)->member)
#define HCA_STATE_FIELD(field_kind, key, type, member) \
    .kind = HCA_FIELD_##field_kind, .name = (key),     \
    .offset = offsetof(type, member)
#define HCA_ELEMENTS(type, member)               \
    .size = sizeof(HCA_MEMBER(type, member)[0]), \
    .count = G_N_ELEMENTS(HCA_MEMBER(type, member))

/* An integer, enum or bool. `before` is what older streams stand for. */
#define HCA_ADDED(key, type, member, low, high, before)         \
    { HCA_STATE_FIELD(NUMBER, key, type, member),               \
      .size = sizeof(HCA_MEMBER(type, member)), .least = (low), \
      .most = (high), .absent = (before) }
#define HCA_BETWEEN(key, type, member, low, high) \
    HCA_ADDED(key, type, member, low, high, 0)
#define HCA_UP_TO(key, type, member, high) \
    HCA_BETWEEN(key, type, member, 0, high)
#define HCA_NUMBER(key, type, member) \
    HCA_UP_TO(                        \
        key, type, member,            \
        _Generic(HCA_MEMBER(type, member), bool: 1, default: UINT64_MAX))
#define HCA_TIME(key, type, member) HCA_UP_TO(key, type, member, HCA_MAX_TIME)
/* A number that is not loaded: it must be the same here. */
#define HCA_SETTING(key, type, member)             \
    { HCA_STATE_FIELD(SETTING, key, type, member), \
      .size = sizeof(HCA_MEMBER(type, member)) }

/* An array of integers, of which any value will do. */
#define HCA_ARRAY(key, type, member) \
    { HCA_STATE_FIELD(ARRAY, key, type, member), HCA_ELEMENTS(type, member) }
/* Anything that consists of bytes in a fixed order, such as a GID. */
#define HCA_BYTES(key, type, member)                        \
    { HCA_STATE_FIELD(ARRAY, key, type, member), .size = 1, \
      .count = sizeof(HCA_MEMBER(type, member)) }
/* Its callback must be set before this field loads. */
#define HCA_TIMER(key, type, member) \
    { HCA_STATE_FIELD(TIMER, key, type, member) }
#define HCA_POINTER(key, type, member, how, what)                  \
    { HCA_STATE_FIELD(POINTER, key, type, member), .codec = (how), \
      .target_kind = (what) }

/* A struct within this one, and an array of them. */
#define HCA_RECORD(key, type, member, table) \
    { HCA_STATE_FIELD(RECORD, key, type, member), .fields = (table) }
#define HCA_RECORDS(key, type, member, table)                                  \
    { HCA_STATE_FIELD(RECORDS, key, type, member), HCA_ELEMENTS(type, member), \
      .fields = (table) }

/*
 * Adds a table's fields to this record: those of an inner struct, or more of
 * this one. So a struct can be split without a change of format.
 */
#define HCA_INCLUDE(type, member, table) \
    { HCA_STATE_FIELD(INCLUDE, NULL, type, member), .fields = (table) }
#define HCA_ALSO(table) { .kind = HCA_FIELD_INCLUDE, .fields = (table) }

/* A record that hooks fill and read. `loads` runs even if it is absent. */
#define HCA_COMPUTED_RECORD(key, saves, loads) \
    { .kind = HCA_FIELD_CUSTOM,                \
      .name = (key),                           \
      .save = (saves),                         \
      .load = (loads) }
/* `saves_all` calls hca_save_next() for each item; `loads_one` gets each. */
#define HCA_COMPUTED_LIST(key, limit, saves_all, loads_one) \
    { .kind = HCA_FIELD_LIST,                               \
      .name = (key),                                        \
      .count = (limit),                                     \
      .save = (saves_all),                                  \
      .load = (loads_one) }
/* The same two, where they stand for a member, which lint then counts. */
#define HCA_CUSTOM(key, type, member, saves, loads)                \
    { HCA_STATE_FIELD(CUSTOM, key, type, member), .save = (saves), \
      .load = (loads) }
#define HCA_LIST(key, type, member, limit, saves_all, loads_one) \
    HCA_COMPUTED_LIST(key, limit, saves_all, loads_one)

/* Checks or rebuilds something, once the fields above it have loaded. */
#define HCA_POST_LOAD(step) { .kind = HCA_FIELD_STEP, .load = (step) }

/* Adds values to this record, for a step to load. */
#define HCA_ON_SAVE(step) { .kind = HCA_FIELD_STEP, .save = (step) }

/*
 * For lint, which demands that a struct's fields name each of its members:
 * HCA_REBUILT lists those that loading makes anew, or that may start from zero
 * again. HCA_BY_HOOK lists those that a hook saves.
 */
#define HCA_REBUILT(type, ...) { .kind = HCA_FIELD_STEP }
#define HCA_BY_HOOK(type, ...) { .kind = HCA_FIELD_STEP }

HcaSaver *hca_saver_new(void);
/* Frees the saver. NULL if a hook has refused. */
GBytes *hca_saver_finish(HcaSaver *saver, GError **error);
/* For state that cannot be saved now. Say what the user can do about it. */
void hca_save_refuse(HcaSaver *saver, const char *format, ...)
    G_GNUC_PRINTF(2, 3);
/* Leaves no number out, for those who read the result or alter it. */
void hca_save_zeroes_too(HcaSaver *saver);
/* What pointers are named within, from here on. */
void hca_save_set_scope(HcaSaver *saver, void *scope);
void *hca_save_scope(const HcaSaver *saver);

void hca_save_fields(HcaSaver *saver, const HcaStateField *fields, void *owner);
/* Begins the next item of the list that is being saved. */
void hca_save_next(HcaSaver *saver);
void hca_save_number(HcaSaver *saver, const char *name, uint64_t value);
/* `size` is that of an element: 1, 2, 4 or 8. */
void hca_save_array(HcaSaver *saver, const char *name, const void *elements,
                    size_t count, size_t size);

/* NULL if the bytes are damaged, or of a later version. */
HcaLoader *hca_loader_new(GBytes *bytes, HcaTimerList *timers, GError **error);
/* Frees the loader. Also fails if the stream holds what nobody asked for. */
bool hca_loader_finish(HcaLoader *loader, GError **error);
void hca_load_set_scope(HcaLoader *loader, void *scope);
void *hca_load_scope(const HcaLoader *loader);

/*
 * A stream is untrusted. The first failure stands and all later calls do
 * nothing, so a hook may make several in a field. Those that return a bool
 * return whether there is no failure yet.
 */
bool hca_load_ok(const HcaLoader *loader);
/* `complaint` completes "the saved state is damaged: at PLACE, ". */
bool hca_load_check(HcaLoader *loader, bool condition, const char *complaint);
/* For a sound stream that does not suit this adapter. Returns false. */
bool hca_load_refuse(HcaLoader *loader, const char *format, ...)
    G_GNUC_PRINTF(2, 3);

bool hca_load_fields(HcaLoader *loader, const HcaStateField *fields,
                     void *owner);
/* Of the item that is being loaded. */
unsigned hca_load_index(const HcaLoader *loader);
/* 0 after a failure. */
uint64_t hca_load_number(HcaLoader *loader, const char *name, uint64_t most);
/* Elements that the stream lacks become zero. */
bool hca_load_array(HcaLoader *loader, const char *name, void *elements,
                    size_t count, size_t size);

/* For the two sides of the format themselves. */
uint64_t hca_element_get(const void *element, size_t size);
void hca_element_set(void *element, size_t size, uint64_t value);
/* The length without the zero bytes at the end. */
size_t hca_trimmed_length(const void *bytes, size_t length);
/* Puts the header before a record. */
GBytes *hca_snapshot_seal(GVariant *record);
/* The record, checked for its form. */
GVariant *hca_snapshot_open(GBytes *bytes, GError **error);

#endif
