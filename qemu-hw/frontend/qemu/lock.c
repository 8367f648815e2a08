/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A mutex behind a turnstile, so that a busy holder starves nobody. */
#include "qemu/osdep.h"

#include "frontend/qemu/lock.h"

/* Its address also stands for the thread. */
static __thread unsigned locks_held;

void hca_lock_init(HcaLock *lock)
{
    qemu_mutex_init(&lock->mutex);
    qemu_mutex_init(&lock->turnstile);
}

void hca_lock_fini(HcaLock *lock)
{
    qemu_mutex_destroy(&lock->mutex);
    qemu_mutex_destroy(&lock->turnstile);
}

bool hca_lock_is_wanted(HcaLock *lock)
{
    return qatomic_read(&lock->urgent);
}

bool hca_holds_a_lock(void)
{
    return locks_held;
}

static void wait_in_turn(HcaLock *lock)
{
    qatomic_inc(&lock->urgent);
    qemu_mutex_lock(&lock->turnstile);
    qemu_mutex_lock(&lock->mutex);
    qemu_mutex_unlock(&lock->turnstile);
    qatomic_dec(&lock->urgent);
}

static void wait_behind_urgent(HcaLock *lock)
{
    qemu_mutex_lock(&lock->turnstile);
    qemu_mutex_unlock(&lock->turnstile);
    qemu_mutex_lock(&lock->mutex);
}

void hca_lock(HcaLock *lock, bool urgent)
{
    if (qatomic_read(&lock->owner) != &locks_held &&
        (hca_lock_is_wanted(lock) || qemu_mutex_trylock(&lock->mutex))) {
        (urgent ? wait_in_turn : wait_behind_urgent)(lock);
    }
    qatomic_set(&lock->owner, &locks_held);
    lock->depth++;
    locks_held++;
}

void hca_unlock(HcaLock *lock)
{
    locks_held--;
    if (!--lock->depth) {
        qatomic_set(&lock->owner, NULL);
        qemu_mutex_unlock(&lock->mutex);
    }
}
