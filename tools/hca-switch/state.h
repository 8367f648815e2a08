/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files of --save and --load: the switches' state, and their clock. */
#ifndef HCA_SWITCH_STATE_H
#define HCA_SWITCH_STATE_H

#include "base/snapshot.h"

/* `fields` describe `owner`, whose cables must be paused. */
bool state_save(const char *path, HcaMachine *machine,
                const HcaStateField *fields, void *owner, GError **error);
bool state_load(const char *path, HcaMachine *machine,
                const HcaStateField *fields, void *owner, GError **error);

#endif
