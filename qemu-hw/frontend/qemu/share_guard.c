/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * `-device hca-share-guard` stands between a guest and a `local` fsdev, and
 * keeps what the guest leaves there harmless to the host. It is no part of the
 * adapter. It must come before the 9p device on the command line.
 */
#include "qemu/osdep.h"

#include "frontend/qemu/compat.h"
#include "fsdev/qemu-fsdev.h"
#include "hw/9pfs/9p-local.h"
#include "hw/9pfs/9p.h"
#include "qapi/error.h"
#include "qemu/module.h"
#include "qom/object.h"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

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
static const HcaShareGuard *guard_of(FsContext *context)
{
    V9fsState *state = container_of(context, V9fsState, ctx);

    return container_of(state->ops, HcaShareGuard, ops);
}

static char *directory_key(const struct stat *directory)
{
    return g_strdup_printf("%jx:%jx", (uintmax_t)directory->st_dev,
                           (uintmax_t)directory->st_ino);
}

/* The file system may ignore case. */
static char *fold_name(const char *name)
{
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    g_autofree char *folded = g_utf8_casefold(valid, -1);

    return g_utf8_normalize(folded, -1, G_NORMALIZE_DEFAULT);
}

static char *entry_key(const struct stat *directory, const char *name)
{
    g_autofree char *parent = directory_key(directory);
    g_autofree char *folded = fold_name(name);

    return g_strjoin("/", parent, folded, NULL);
}

static bool has_directory(GHashTable *set, const struct stat *directory)
{
    g_autofree char *key = directory_key(directory);

    return g_hash_table_contains(set, key);
}

static bool has_marker(const HcaShareGuard *guard, int directory)
{
    struct stat file;

    return fstatat(directory, guard->marker, &file, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_protected(const HcaShareGuard *guard, int directory,
                         const char *name)
{
    g_autofree char *folded = fold_name(name);
    g_autofree char *key = NULL;
    struct stat parent;

    if (fstat(directory, &parent) < 0) {
        return true;
    }
    key = entry_key(&parent, name);
    return has_directory(guard->protected, &parent) ||
           g_hash_table_contains(guard->protected, key) ||
           g_regex_match(guard->reserved_names, folded, 0, NULL) ||
           (g_regex_match(guard->marked_names, folded, 0, NULL) &&
            has_marker(guard, directory));
}

static char *path_of(int descriptor)
{
    return g_strdup_printf("/proc/self/fd/%d", descriptor);
}

static bool has_capabilities(int file)
{
    g_autofree char *path = path_of(file);

    return getxattr(path, "security.capability", NULL, 0) > 0;
}

/* Returns 0, or the errno with which to refuse. */
static int check_file(const HcaShareGuard *guard, int file, Change change)
{
    struct stat status;

    if (fstat(file, &status) < 0) {
        return errno;
    }
    if (S_ISDIR(status.st_mode)) {
        bool stays =
            has_directory(guard->pinned, &status) || has_marker(guard, file);

        return has_directory(guard->protected, &status) ? EROFS
               : change == CHANGE_NAME && stays         ? EBUSY
                                                        : 0;
    }
    /* The host's own privileged files must not come to serve a guest. */
    if (change != CHANGE_MODE && change != CHANGE_DATA) {
        return 0;
    }
    if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) ||
        has_capabilities(file)) {
        return EPERM;
    }
    /* A change of mode takes these bits away. */
    return change == CHANGE_DATA && (status.st_mode & (S_ISUID | S_ISGID))
               ? EPERM
               : 0;
}

/* Passes on the result of a call that was made with the file. */
static int close_after(int result, int file)
{
    int error = errno;

    close(file);
    errno = error;
    return result;
}

/*
 * Returns an O_PATH descriptor, or -1 and errno. A guest can move things after
 * this check, but not what is protected: a path that missed that will still
 * miss it. What depends on the kind of file must use the descriptor.
 */
static int find_for_change(FsContext *context, const char *path, Change change)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    int file = local_opendir_nofollow(context, ".");
    int error;

    for (char **name = names; file >= 0 && *name; name++) {
        int directory = file;

        if (is_protected(guard_of(context), directory, *name)) {
            errno = EROFS;
            return close_after(-1, directory);
        }
        file = close_after(openat(directory, *name,
                                  O_PATH | O_NOFOLLOW | O_CLOEXEC |
                                      (name[1] ? O_DIRECTORY : 0)),
                           directory);
        /* ENOENT is for the last name alone, which may then be created. */
        if (file < 0 && errno == ENOENT && name[1]) {
            errno = ENOTDIR;
        }
    }
    error = file < 0 ? 0 : check_file(guard_of(context), file, change);
    if (error) {
        errno = error;
        return close_after(-1, file);
    }
    return file;
}

static bool may_change(FsContext *context, const char *path, Change change)
{
    int file = find_for_change(context, path, change);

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
    int error = file < 0 ? 0 : check_file(guard_of(context), file, CHANGE_DATA);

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
    if (check_file(guard_of(context), file, CHANGE_DATA) == 0 &&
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
               ? find_for_change(context, target->data, CHANGE_DATA)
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
    int file = find_for_change(context, path->data, CHANGE_MODE);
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

static void intercept_changes(FileOperations *ops)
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

/* By identity, as the share may show a directory under another path. */
static void protect_path(HcaShareGuard *self, const char *path)
{
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *above = g_path_get_dirname(path);
    struct stat file;

    if (lstat(path, &file) == 0 && S_ISDIR(file.st_mode)) {
        g_hash_table_add(self->protected, directory_key(&file));
    }
    if (stat(above, &file) == 0) {
        g_hash_table_add(self->protected, entry_key(&file, name));
    }
    for (char *end = above + strlen(above); end; end = strrchr(above, '/')) {
        *end = '\0';
        if (stat(above, &file) == 0) {
            g_hash_table_add(self->pinned, directory_key(&file));
        }
    }
}

static bool protect_paths(HcaShareGuard *self, Error **errp)
{
    g_auto(GStrv) paths = g_strsplit(self->read_only, ":", -1);

    for (char **encoded = paths; *encoded; encoded++) {
        g_autofree char *path = g_uri_unescape_string(*encoded, NULL);

        if (!path || !g_path_is_absolute(path)) {
            error_setg(errp, "read-only: '%s' is not an absolute path",
                       *encoded);
            return false;
        }
        protect_path(self, path);
    }
    return true;
}

static GRegex *compile_names(const char *pattern)
{
    g_autofree char *whole = g_strdup_printf("\\A(?:%s)\\z", pattern);

    return g_regex_new(whole, 0, 0, NULL);
}

static void realize(DeviceState *device, Error **errp)
{
    HcaShareGuard *self = HCA_SHARE_GUARD(device);
    FsDriverEntry *fsdev = get_fsdev_fsentry(self->fsdev);
    mode_t mask = umask(0);

    umask(mask);
    if (!fsdev || fsdev->ops != &local_ops ||
        !(fsdev->export_flags & V9FS_SM_NONE) || !self->read_only ||
        !self->reserved || !self->marker || !self->marked) {
        error_setg(errp, "give all properties, and an fsdev that has no guard, "
                         "is local and has security_model=none");
        return;
    }
    self->reserved_names = compile_names(self->reserved);
    self->marked_names = compile_names(self->marked);
    if (!self->reserved_names || !self->marked_names) {
        error_setg(errp, "reserved and marked must be regular expressions");
        return;
    }
    if (stat(fsdev->path, &self->root) < 0) {
        error_setg_errno(errp, errno, "cannot share %s", fsdev->path);
        return;
    }
    self->protected =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    self->pinned = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (!protect_paths(self, errp)) {
        return;
    }
    self->allowed_mode = ACCESSPERMS & ~(mask | S_IWOTH);
    intercept_changes(&self->ops);
    fsdev->ops = &self->ops;
}

static const Property properties[] = {
    DEFINE_PROP_STRING("fsdev", HcaShareGuard, fsdev),
    DEFINE_PROP_STRING("read-only", HcaShareGuard, read_only),
    DEFINE_PROP_STRING("reserved", HcaShareGuard, reserved),
    DEFINE_PROP_STRING("marker", HcaShareGuard, marker),
    DEFINE_PROP_STRING("marked", HcaShareGuard, marked),
};

static void class_init(ObjectClass *class, HcaClassData *data)
{
    DeviceClass *device = DEVICE_CLASS(class);

    device->desc = "Guards the host against what a guest writes to a 9p share";
    device->realize = realize;
    device->hotpluggable = false;
    device_class_set_props(device, properties);
    set_bit(DEVICE_CATEGORY_MISC, device->categories);
}

static const TypeInfo types[] = { {
    .name = TYPE_HCA_SHARE_GUARD,
    .parent = TYPE_DEVICE,
    .instance_size = sizeof(HcaShareGuard),
    .class_init = class_init,
} };

DEFINE_TYPES(types)
