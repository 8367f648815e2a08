/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The operations of 9p that open or change a file, behind the guard. */
#include "qemu/osdep.h"

#include "frontend/qemu/share/guard.h"

#include <linux/magic.h>
#include <sys/vfs.h>

static bool may_change(FsContext *context, const char *path, Change change)
{
    int file = hca_share_find_for_change(context, path, change);

    return file < 0 ? errno == ENOENT : close_after(true, file);
}

static bool may_change_in(FsContext *context, const V9fsPath *directory,
                          const char *name, Change change)
{
    g_autofree char *path = g_strjoin("/", directory->data, name, NULL);

    return may_change(context, path, change);
}

/* Only root can give a file away. Others write as the host allows them to. */
static void give_to_owner(FsContext *context, int file)
{
    const HcaShareGuard *guard = guard_of(context);
    struct stat status;

    if (fstat(file, &status) == 0 && !S_ISDIR(status.st_mode) &&
        status.st_uid != guard->root.st_uid) {
        (void)!fchownat(file, "", guard->root.st_uid, guard->root.st_gid,
                        AT_EMPTY_PATH);
    }
}

/* The owner keeps the right to write, as the guest's root expects to have. */
static mode_t ordinary_mode(FsContext *context, mode_t mode, bool is_directory)
{
    return (mode & guard_of(context)->allowed_mode) |
           (is_directory ? S_IRWXU : S_IRUSR | S_IWUSR);
}

static void give_new_file_to_owner(FsContext *context, int file)
{
    const HcaShareGuard *guard = guard_of(context);

    (void)!fchownat(file, "", guard->root.st_uid, guard->root.st_gid,
                    AT_EMPTY_PATH);
}

/* It checks what it has opened, which need not be what the path led to. */
static int open_for_writing(FsContext *context, const char *path, int flags,
                            mode_t mode)
{
    int file = may_change(context, path, CHANGE_DATA)
                   ? local_open_nofollow(context, path, flags & ~O_TRUNC, mode)
                   : -1;
    int error =
        file < 0 ? 0
                 : hca_share_check_file(guard_of(context), file, CHANGE_DATA);

    if (file < 0) {
        return -1;
    }
    if (error) {
        errno = error;
        return close_after(-1, file);
    }
    if ((flags & O_TRUNC) && (flags & O_ACCMODE) != O_RDONLY &&
        ftruncate(file, 0) < 0) {
        return close_after(-1, file);
    }
    give_to_owner(context, file);
    return file;
}

/*
 * /proc has the memory of the user's processes, other VMs among them. QEMU
 * refuses a device only once it has opened it, which can start a watchdog.
 */
static bool may_read(FsContext *context, const char *path)
{
    int file = local_open_nofollow(context, path, O_PATH, 0);
    struct statfs system;
    struct stat status;

    if (file < 0) {
        return false;
    }
    if (fstat(file, &status) < 0 || fstatfs(file, &system) < 0) {
        return close_after(false, file);
    }
    errno = EACCES;
    return close_after(!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode) &&
                           system.f_type != PROC_SUPER_MAGIC,
                       file);
}

static int guard_open(FsContext *context, V9fsPath *path, int flags,
                      V9fsFidOpenState *state)
{
    int file;

    /* Only open2 may create, as it knows the file's mode. */
    flags &= ~O_CREAT;
    if ((flags & O_ACCMODE) == O_RDONLY) {
        return may_read(context, path->data)
                   ? local_ops.open(context, path, flags & ~O_TRUNC, state)
                   : -1;
    }
    file = open_for_writing(context, path->data, flags, 0);
    if (file >= 0) {
        state->fd = file;
    }
    return file;
}

static int guard_open2(FsContext *context, V9fsPath *directory,
                       const char *name, int flags, FsCred *credentials,
                       V9fsFidOpenState *state)
{
    g_autofree char *path = g_strjoin("/", directory->data, name, NULL);
    int file =
        open_for_writing(context, path, (flags | O_CREAT) & ~O_DIRECTORY,
                         ordinary_mode(context, credentials->fc_mode, false));

    if (file >= 0) {
        give_new_file_to_owner(context, file);
        state->fd = file;
    }
    return file;
}

/* Returns the directory in which to create the name, or -1 and errno. */
static int begin_creating(FsContext *context, const V9fsPath *directory,
                          const char *name)
{
    return may_change_in(context, directory, name, CHANGE_TIMES)
               ? local_opendir_nofollow(context, directory->data)
               : -1;
}

/* Another guest may have moved something else to the name meanwhile. */
static int finish_creating(FsContext *context, int result, int parent,
                           const char *name)
{
    int file =
        result < 0 ? -1 : openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    g_autofree char *alias = NULL;
    struct stat status;

    if (file < 0) {
        return close_after(result, parent);
    }
    if (hca_share_check_file(guard_of(context), file, CHANGE_DATA) == 0 &&
        fstat(file, &status) == 0) {
        give_new_file_to_owner(context, file);
        /* A new directory inherits this bit. */
        if (status.st_mode & S_ISGID) {
            alias = path_of(file);
            (void)!chmod(alias, ordinary_mode(context, status.st_mode, true));
        }
    }
    close(file);
    return close_after(result, parent);
}

static int guard_mkdir(FsContext *context, V9fsPath *directory,
                       const char *name, FsCred *credentials)
{
    int parent = begin_creating(context, directory, name);
    mode_t mode = ordinary_mode(context, credentials->fc_mode, true);

    return parent < 0 ? -1
                      : finish_creating(context, mkdirat(parent, name, mode),
                                        parent, name);
}

static int guard_mknod(FsContext *context, V9fsPath *directory,
                       const char *name, FsCred *credentials)
{
    mode_t mode = (credentials->fc_mode & S_IFMT) |
                  ordinary_mode(context, credentials->fc_mode, false);
    int parent;

    if (S_ISCHR(mode) || S_ISBLK(mode)) {
        errno = EPERM;
        return -1;
    }
    parent = begin_creating(context, directory, name);
    return parent < 0 ? -1
                      : finish_creating(context, mknodat(parent, name, mode, 0),
                                        parent, name);
}

static int guard_symlink(FsContext *context, const char *target,
                         V9fsPath *directory, const char *name,
                         FsCred *credentials)
{
    int parent = begin_creating(context, directory, name);

    return parent < 0
               ? -1
               : finish_creating(context, symlinkat(target, parent, name),
                                 parent, name);
}

static int guard_link(FsContext *context, V9fsPath *target, V9fsPath *directory,
                      const char *name)
{
    int parent = local_opendir_nofollow(context, directory->data);
    g_autofree char *source = NULL;
    int file;

    if (parent < 0) {
        return -1;
    }
    file = may_change_in(context, directory, name, CHANGE_NAME)
               ? hca_share_find_for_change(context, target->data, CHANGE_DATA)
               : -1;
    if (file < 0) {
        return close_after(-1, parent);
    }
    give_to_owner(context, file);
    source = path_of(file);
    return close_after(
        close_after(linkat(AT_FDCWD, source, parent, name, AT_SYMLINK_FOLLOW),
                    file),
        parent);
}

static int guard_chmod(FsContext *context, V9fsPath *path, FsCred *credentials)
{
    int file = hca_share_find_for_change(context, path->data, CHANGE_MODE);
    g_autofree char *alias = path_of(file);
    struct stat status;

    if (file < 0) {
        return -1;
    }
    if (fstat(file, &status) < 0 || S_ISLNK(status.st_mode)) {
        errno = ELOOP;
        return close_after(-1, file);
    }
    give_to_owner(context, file);
    return close_after(chmod(alias, ordinary_mode(context, credentials->fc_mode,
                                                  S_ISDIR(status.st_mode))),
                       file);
}

/* It succeeds, so that `cp -a` and tar do, but the owner stays. */
static int guard_chown(FsContext *context, V9fsPath *path, FsCred *credentials)
{
    return may_change(context, path->data, CHANGE_TIMES) ? 0 : -1;
}

static int guard_utimensat(FsContext *context, V9fsPath *path,
                           const struct timespec *times)
{
    return may_change(context, path->data, CHANGE_TIMES)
               ? local_ops.utimensat(context, path, times)
               : -1;
}

static int guard_truncate(FsContext *context, V9fsPath *path, off_t size)
{
    int file = open_for_writing(context, path->data, O_WRONLY, 0);

    return file < 0 ? -1 : close_after(ftruncate(file, size), file);
}

static int guard_remove(FsContext *context, const char *path)
{
    return may_change(context, path, CHANGE_NAME)
               ? local_ops.remove(context, path)
               : -1;
}

static int guard_unlinkat(FsContext *context, V9fsPath *directory,
                          const char *name, int flags)
{
    return may_change_in(context, directory, name, CHANGE_NAME)
               ? local_ops.unlinkat(context, directory, name, flags)
               : -1;
}

static int guard_rename(FsContext *context, const char *from, const char *to)
{
    return may_change(context, from, CHANGE_NAME) &&
                   may_change(context, to, CHANGE_NAME)
               ? local_ops.rename(context, from, to)
               : -1;
}

static int guard_renameat(FsContext *context, V9fsPath *from_directory,
                          const char *from, V9fsPath *to_directory,
                          const char *to)
{
    return may_change_in(context, from_directory, from, CHANGE_NAME) &&
                   may_change_in(context, to_directory, to, CHANGE_NAME)
               ? local_ops.renameat(context, from_directory, from, to_directory,
                                    to)
               : -1;
}

/* With security_model=none, QEMU itself takes only those named "user.". */
static int guard_lsetxattr(FsContext *context, V9fsPath *path, const char *name,
                           void *value, size_t size, int flags)
{
    return may_change(context, path->data, CHANGE_MODE)
               ? local_ops.lsetxattr(context, path, name, value, size, flags)
               : -1;
}

static int guard_lremovexattr(FsContext *context, V9fsPath *path,
                              const char *name)
{
    return may_change(context, path->data, CHANGE_MODE)
               ? local_ops.lremovexattr(context, path, name)
               : -1;
}

void hca_share_intercept_changes(FileOperations *ops)
{
    *ops = local_ops;
    ops->open = guard_open;
    ops->open2 = guard_open2;
    ops->mkdir = guard_mkdir;
    ops->mknod = guard_mknod;
    ops->symlink = guard_symlink;
    ops->link = guard_link;
    ops->chmod = guard_chmod;
    ops->chown = guard_chown;
    ops->utimensat = guard_utimensat;
    ops->truncate = guard_truncate;
    ops->remove = guard_remove;
    ops->unlinkat = guard_unlinkat;
    ops->rename = guard_rename;
    ops->renameat = guard_renameat;
    ops->lsetxattr = guard_lsetxattr;
    ops->lremovexattr = guard_lremovexattr;
}
