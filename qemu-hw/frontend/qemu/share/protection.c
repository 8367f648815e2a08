/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which files of a share a guest may change, and how. */
#include "qemu/osdep.h"

#include "frontend/qemu/share/guard.h"

#include <sys/xattr.h>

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

static bool has_capabilities(int file)
{
    g_autofree char *path = path_of(file);

    return getxattr(path, "security.capability", NULL, 0) > 0;
}

int hca_share_check_file(const HcaShareGuard *guard, int file, Change change)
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

int hca_share_find_for_change(FsContext *context, const char *path,
                              Change change)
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
    error =
        file < 0 ? 0 : hca_share_check_file(guard_of(context), file, change);
    if (error) {
        errno = error;
        return close_after(-1, file);
    }
    return file;
}

/* By identity, as the share may show a directory under another path. */
void hca_share_protect_path(HcaShareGuard *self, const char *path)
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
