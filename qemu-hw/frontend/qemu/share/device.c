/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The guard as a device: its properties, and its place in the fsdev. */
#include "qemu/osdep.h"

#include "frontend/qemu/share/guard.h"
#include "qapi/error.h"
#include "qemu/module.h"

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
        hca_share_protect_path(self, path);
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
    hca_share_intercept_changes(&self->ops);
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
