/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The library's saved state, as parts for a model to include in its own.
 * While a function is saved or loaded, it is the scope.
 *
 * Objects are loaded by creating them again, with their old handles. So what
 * they cost, and which uses which, is worked out anew.
 */
#ifndef HCA_FUNCTION_SNAPSHOT_H
#define HCA_FUNCTION_SNAPSHOT_H

#include "base/snapshot.h"
#include "function/function.h"

/* More than a function can have of any kind. */
#define HCA_MAX_SAVED_OBJECTS (1U << 24)

extern const HcaPointerCodec hca_objects_by_handle;
#define HCA_OBJECT(key, type, member, kind) \
    HCA_POINTER(key, type, member, &hca_objects_by_handle, HCA_KIND_##kind)

/*
 * Adds an item for each object of the function, with its handle and `fields`.
 */
void hca_save_objects(HcaSaver *saver, HcaKind kind,
                      const HcaStateField *fields);
/* Gives the item's handle to the next object of that kind that is created. */
bool hca_load_handle(HcaLoader *loader, HcaKind kind);
/* Fails the load unless the object was created. */
bool hca_load_result(HcaLoader *loader, HcaResult result);

/* Of an HcaFunction: before its objects, and its limits after them. */
extern const HcaStateField hca_function_fields[];
extern const HcaStateField hca_function_quota_fields[];

extern const HcaStateField hca_sge_fields[];
extern const HcaStateField hca_gid_entry_fields[];
extern const HcaStateField hca_flow_count_fields[];
extern const HcaStateField hca_table_fields[];

#endif
