/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The core's saved state, as parts for a host interface to include in its own.
 * While a function is saved or loaded, it is the scope.
 *
 * Objects are loaded by creating them again, with their old handles. So what
 * they cost, and which uses which, is worked out anew.
 */
#ifndef HCA_CORE_SNAPSHOT_H
#define HCA_CORE_SNAPSHOT_H

#include "base/snapshot.h"
#include "core/function.h"

/* More than a function can have of any kind. */
#define HCA_MAX_SAVED_OBJECTS (1U << 24)

extern const HcaNaming hca_objects_by_handle;
#define HCA_OBJECT(key, type, member, kind) \
    HCA_POINTER(key, type, member, &hca_objects_by_handle, HCA_KIND_##kind)

/* Adds an item for each object of the function, with its handle and `fields`.
 */
void hca_save_objects(HcaSaver *saver, HcaKind kind,
                      const HcaStateField *fields);
/* Gives the item's handle to the next object of that kind that is created. */
bool hca_load_handle(HcaLoader *loader, HcaKind kind);
/* Fails the load unless the object was created. */
bool hca_load_result(HcaLoader *loader, HcaResult result);

/* Of an HcaAdapter, before its functions and after them. */
extern const HcaStateField hca_adapter_fields[];
extern const HcaStateField hca_adapter_closing_fields[];
/* Takes the ports down, and forgets the device's own requests. */
void hca_adapter_forget(HcaAdapter *adapter);

/* Of an HcaFunction, before its objects and after them. */
extern const HcaStateField hca_function_fields[];
extern const HcaStateField hca_function_closing_fields[];

/* Of an HcaFunction: its keys and flow rules, which need its PDs and QPs. */
extern const HcaStateField hca_keys_fields[];
extern const HcaStateField hca_flows_fields[];

/* Of an HcaSrq, before hca_load_srq(). */
extern const HcaStateField hca_srq_fields[];
bool hca_load_srq(HcaLoader *loader, HcaSrq *srq, size_t extra);

/* Of an HcaQp: first its parameters, then hca_load_qp(), then the rest. */
extern const HcaStateField hca_qp_params_fields[];
bool hca_load_qp(HcaLoader *loader, HcaQp *qp, size_t extra);
extern const HcaStateField hca_qp_fields[];
/* Makes a QP that was loaded in part safe to destroy. */
void hca_qp_forget(HcaQp *qp);

/* For the core itself. */
extern const HcaStateField hca_transport_fields[]; /* of an HcaQp */
extern const HcaStateField hca_sge_fields[];
extern const HcaStateField hca_raw_fields[];
extern const HcaStateField hca_dc_fields[];
extern const HcaStateField hca_table_fields[];
void hca_rnic_save(HcaSaver *saver, void *owner);
bool hca_rnic_load(HcaLoader *loader, void *owner);

#endif
