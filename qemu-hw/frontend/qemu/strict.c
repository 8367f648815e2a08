/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The QOM properties strict, strict-seed and strict-ignore. */
#include "qemu/osdep.h"

#include "frontend/qemu/strict.h"

#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/error-report.h"
#include "strict/finding.h"

void hca_device_strict_follow(HcaDevice *hca)
{
    const HcaStrictSettings *settings = hca_strict_settings(hca->adapter);

    if (settings->on) {
        hca->strict = *settings;
        hca->has_strict_seed = true;
    }
    qatomic_set(&hca->machine->cores.is_strict, settings->on);
}

void hca_device_strict_start(HcaDevice *hca)
{
    if (!hca->adapter) {
        return;
    }
    if (hca->strict.on && !hca->has_strict_seed) {
        hca->strict.seed = g_random_int();
        hca->has_strict_seed = true;
        info_report("hca: strict mode, with strict-seed=%" PRIu64,
                    hca->strict.seed);
    }
    HCA_ENTER(hca->machine);
    hca->machine->ops.name = DEVICE(hca)->id;
    hca_strict_configure(hca->adapter, &hca->strict);
    hca_device_strict_follow(hca);
}

static bool get_on(Object *object, Error **errp)
{
    return HCA(object)->strict.on;
}

static void set_on(Object *object, bool on, Error **errp)
{
    HCA(object)->strict.on = on;
    hca_device_strict_start(HCA(object));
}

static void get_seed(Object *object, Visitor *visitor, const char *name,
                     void *opaque, Error **errp)
{
    visit_type_uint64(visitor, name, &HCA(object)->strict.seed, errp);
}

static void set_seed(Object *object, Visitor *visitor, const char *name,
                     void *opaque, Error **errp)
{
    HcaDevice *hca = HCA(object);
    uint64_t seed;

    if (visit_type_uint64(visitor, name, &seed, errp)) {
        hca->strict.seed = seed;
        hca->has_strict_seed = true;
        hca_device_strict_start(hca);
    }
}

static char *get_ignored(Object *object, Error **errp)
{
    return hca_finding_kinds_text(HCA(object)->strict.ignored);
}

static void set_ignored(Object *object, const char *text, Error **errp)
{
    g_autoptr(GError) error = NULL;
    uint32_t kinds;

    if (!hca_finding_kinds_parse(text, &kinds, &error)) {
        error_setg(errp, "%s", error->message);
        return;
    }
    HCA(object)->strict.ignored = kinds;
    hca_device_strict_start(HCA(object));
}

void hca_strict_add_properties(ObjectClass *klass)
{
    object_class_property_add_bool(klass, "strict", get_on, set_on);
    object_class_property_set_description(
        klass, "strict", "Be as late as the rules allow, and report bugs");
    object_class_property_add(klass, "strict-seed", "uint64", get_seed,
                              set_seed, NULL, NULL);
    object_class_property_set_description(
        klass, "strict-seed",
        "Decides strict mode's delays; random by default");
    object_class_property_add_str(klass, "strict-ignore", get_ignored,
                                  set_ignored);
    object_class_property_set_description(
        klass, "strict-ignore", "Kinds of findings to leave out, joined by +");
}
