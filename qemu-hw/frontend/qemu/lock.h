/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lock of one adapter. It comes after the big lock: whoever holds it must
 * not ask for that. A thread may take it again while it holds it.
 */
#ifndef HCA_FRONTEND_QEMU_LOCK_H
#define HCA_FRONTEND_QEMU_LOCK_H

#include "qemu/thread.h"

typedef struct HcaLock {
    QemuMutex mutex;
    QemuMutex turnstile; /* held by the urgent waiter that is next */
    unsigned urgent;     /* waiters */
    const void *owner;
    unsigned depth;
} HcaLock;

void hca_lock_init(HcaLock *lock);
void hca_lock_fini(HcaLock *lock);

/*
 * vCPUs and holders of the big lock are urgent. They get the lock in turn, and
 * before the adapter's own thread, which would else take it again at once.
 */
void hca_lock(HcaLock *lock, bool urgent);
void hca_unlock(HcaLock *lock);

/* Whether the holder should stop polling. */
bool hca_lock_is_wanted(HcaLock *lock);
/* Whether the calling thread holds that of any adapter. */
bool hca_holds_a_lock(void);

#endif
