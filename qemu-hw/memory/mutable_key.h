/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * List keys. They are created free, and an update may change any part of them.
 * The entries of an indirect one are ranges of other keys. Those are looked up
 * at each access, so it does not keep them from being destroyed.
 */
#ifndef HCA_MEMORY_MUTABLE_KEY_H
#define HCA_MEMORY_MUTABLE_KEY_H

#include "memory/key.h"

/* NULL if the QP may make this update; otherwise why not. */
const char *hca_key_check_update(const HcaKeyUser *qp, uint32_t key,
                                 const HcaKeyUpdate *update);
bool hca_key_update_by(HcaKeyUser *qp, uint32_t key,
                       const HcaKeyUpdate *update);
/* The same for a command, which need only leave the key sound. */
bool hca_key_update(HcaKey *key, const HcaKeyUpdate *update);

/*
 * Works out what follows, from entry `first` on. Returns whether it is sound.
 */
bool hca_mutable_key_recompute(HcaKey *key, uint32_t first);
/* The range of another key that starts at this byte of an indirect one. */
bool hca_key_part_at(const HcaKey *key, uint64_t offset, HcaSge *part);

#endif
