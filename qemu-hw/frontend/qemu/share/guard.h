/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * `-device hca-share-guard` stands between a guest and a `local` fsdev, and
 * keeps what the guest leaves there harmless to the host. It is no part of the
 * adapter. It must come before the 9p device on the command line.
 */
#ifndef HCA_FRONTEND_QEMU_SHARE_GUARD_H
#define HCA_FRONTEND_QEMU_SHARE_GUARD_H

#include "frontend/qemu/compat.h"
#include "fsdev/qemu-fsdev.h"
#include "hw/9pfs/9p-local.h"
#include "hw/9pfs/9p.h"
#include "qom/object.h"

#define TYPE_HCA_SHARE_GUARD "hca-share-guard"
OBJECT_DECLARE_SIMPLE_TYPE(HcaShareGuard, HCA_SHARE_GUARD)

struct HcaShareGuard {
    DeviceState parent_obj;
    char *fsdev;
    /* Absolute paths, percent-encoded, with colons between them. */
    char *read_only;
    /* Names that a guest may not write: anywhere, and beside the marker. */
    char *reserved;
    char *marker;
    char *marked;

    FileOperations ops;
    GRegex *reserved_names;
    GRegex *marked_names;
    /* Directories by directory_key(), and their entries by entry_key(). */
    GHashTable *protected;
    /* The directories above those. Moving one would move all below it. */
    GHashTable *pinned;
    struct stat root;
    mode_t allowed_mode;
};

typedef enum Change {
    CHANGE_TIMES,
    CHANGE_MODE,
    /* Also a new hard link, through which the data could be written. */
    CHANGE_DATA,
    /* Creating, removing, renaming or replacing it. */
    CHANGE_NAME,
} Change;

/* The operations only read it. */
static inline const HcaShareGuard *guard_of(FsContext *context)
{
    V9fsState *state = container_of(context, V9fsState, ctx);

    return container_of(state->ops, HcaShareGuard, ops);
}

static inline char *path_of(int descriptor)
{
    return g_strdup_printf("/proc/self/fd/%d", descriptor);
}

/* Passes on the result of a call that was made with the file. */
static inline int close_after(int result, int file)
{
    int error = errno;

    close(file);
    errno = error;
    return result;
}

void hca_share_protect_path(HcaShareGuard *self, const char *path);
/* Returns 0, or the errno with which to refuse. */
int hca_share_check_file(const HcaShareGuard *guard, int file, Change change);
/*
 * Returns an O_PATH descriptor, or -1 and errno. A guest can move things after
 * this check, but not what is protected: a path that missed that will still
 * miss it. What depends on the kind of file must use the descriptor.
 */
int hca_share_find_for_change(FsContext *context, const char *path,
                              Change change);
/* Makes them those of `local`, with the guard's checks. */
void hca_share_intercept_changes(FileOperations *ops);

#endif
