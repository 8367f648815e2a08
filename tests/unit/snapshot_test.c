/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The format of saved state, and what it promises to later releases. */
#include "base/snapshot.h"

#include <string.h>

typedef struct Old {
    uint8_t small;
    uint16_t list[3];
} Old;

typedef struct New {
    uint32_t small;
    uint64_t list[5];
    uint16_t added;
    uint16_t seven;
    bool flag;
} New;

static const HcaStateField old_fields[] = {
    HCA_NUMBER("small", Old, small),
    HCA_ARRAY("list", Old, list),
    { 0 },
};

static const HcaStateField new_fields[] = {
    HCA_ARRAY("list", New, list),    HCA_UP_TO("small", New, small, 1000),
    HCA_NUMBER("added", New, added), HCA_ADDED("seven", New, seven, 0, 100, 7),
    HCA_NUMBER("flag", New, flag),   { 0 },
};

/* Returns the complaint, or NULL. It takes the bytes. */
static char *load(GBytes *given, const HcaStateField *fields, void *owner)
{
    g_autoptr(GBytes) bytes = given;
    g_autoptr(GError) error = NULL;
    HcaLoader *loader = hca_loader_new(bytes, NULL, &error);

    if (loader) {
        hca_load_fields(loader, fields, owner);
        hca_loader_finish(loader, &error);
    }
    return error ? g_strdup(error->message) : NULL;
}

static GBytes *save(const HcaStateField *fields, void *owner)
{
    HcaSaver *saver = hca_saver_new();

    hca_save_fields(saver, fields, owner);
    return hca_saver_finish(saver, NULL);
}

static void test_later_release(void)
{
    Old old = { 200, { 1, 0xffff, 0 } };
    New new = { .list = { 9, 9, 9, 9, 9 }, .added = 9, .flag = true };
    const uint64_t list[5] = { 1, 0xffff };

    g_assert_null(load(save(old_fields, &old), new_fields, &new));
    g_assert_cmpuint(new.small, ==, 200);
    g_assert_cmpmem(new.list, sizeof(new.list), list, sizeof(list));
    g_assert_cmpuint(new.added, ==, 0);
    g_assert_cmpuint(new.seven, ==, 7);
    g_assert_false(new.flag);

    new.seven = 0;
    g_assert_null(load(save(new_fields, &new), new_fields, &new));
    g_assert_cmpuint(new.seven, ==, 0);
}

static void test_refusals(void)
{
    static const struct {
        const char *record;
        const char *complaint;
    } cases[] = {
        { "{'small': <@t 1001>}", "at /small, the value is out of range" },
        { "{'added': <@t 65536>}", "at /added, the value is out of range" },
        { "{'flag': <@t 2>}", "at /flag, the value is out of range" },
        { "{'small': <'one'>}", "at /small, the value has the wrong type" },
        { "{'list': <@at [1, 2, 3, 4, 5, 6]>}", "the array is too long" },
        { "{'list': <['one']>}", "of the wrong type" },
        { "{'later\\n': <@t 1>}",
          "has /later\\n, which this release does not" },
        { "{'flag': <@t 1>, 'flag': <@t 1>}", "has /flag, which" },
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GVariant) record = g_variant_parse(
            G_VARIANT_TYPE_VARDICT, cases[i].record, NULL, NULL, NULL);
        New new = { 0 };
        g_autofree char *complaint =
            load(hca_snapshot_seal(record), new_fields, &new);

        g_assert_nonnull(complaint);
        g_assert_nonnull(strstr(complaint, cases[i].complaint));
    }
}

static void test_any_damage_shows(void)
{
    Old old = { 200, { 1, 2, 3 } };
    g_autoptr(GBytes) saved = save(old_fields, &old);
    size_t length;
    const uint8_t *whole = g_bytes_get_data(saved, &length);

    for (size_t i = 0; i < length; i++) {
        uint8_t *bytes = g_memdup2(whole, length);
        g_autofree char *of_short =
            load(g_bytes_new(whole, i), old_fields, &old);
        g_autofree char *of_changed = NULL;

        bytes[i] ^= 0x10;
        of_changed = load(g_bytes_new_take(bytes, length), old_fields, &old);
        g_assert_nonnull(of_short);
        g_assert_nonnull(of_changed);
    }
}

static void test_hook_may_refuse(void)
{
    g_autoptr(GError) error = NULL;
    HcaSaver *saver = hca_saver_new();

    hca_save_refuse(saver, "not %s", "now");
    hca_save_refuse(saver, "nor later");
    g_assert_null(hca_saver_finish(saver, &error));
    g_assert_cmpstr(error->message, ==, "not now");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/snapshot/later-release", test_later_release);
    g_test_add_func("/snapshot/refusals", test_refusals);
    g_test_add_func("/snapshot/any-damage-shows", test_any_damage_shows);
    g_test_add_func("/snapshot/hook-may-refuse", test_hook_may_refuse);
    return g_test_run();
}
