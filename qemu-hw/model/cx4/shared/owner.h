/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Who owns each object, and which objects keep which from being destroyed. The
 * core counts the users of PDs, CQs and SRQs; the other references are here.
 */
#ifndef HCA_CX4_OWNER_H
#define HCA_CX4_OWNER_H

#include "model/cx4/shared/command.h"

/* Of an HcaCx4 whose objects have all been loaded. */
extern const HcaStateField hca_cx4_owners_fields[];

/*
 * Gives a new object to the command's user context, and returns its handle to
 * the guest. `umems` are the two that it lies in, or NULL.
 */
void hca_cx4_set_owner(HcaCommand *command, HcaObject *object,
                       const uint32_t *umems);
/* The same by its handle, which is 0 if it could not be made. */
void hca_cx4_set_owner_by_handle(HcaCommand *command, HcaKind kind,
                                 uint32_t handle, const uint32_t *umems);
/* Accepts NULL. If it returns true, the caller must destroy the object. */
bool hca_cx4_release_owner(HcaCommand *command, HcaObject *object);

/* Around a change of what an object refers to. */
void hca_cx4_release_references(HcaObject *object);
void hca_cx4_hold_references(HcaObject *object);
/* Before the function's objects are all destroyed, in any order. */
void hca_cx4_forget_references(HcaFunction *function);

#endif
