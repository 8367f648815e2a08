/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a fuzzer a unit test, of the inputs that are kept for it. */
#include "fuzz.h"

#include <zlib.h>

static void test_case(const void *path)
{
    g_autofree uint8_t *input = g_malloc(SCRIPT_MAX_BYTES);
    gzFile file = gzopen(path, "rb");
    int size = gzread(file, input, SCRIPT_MAX_BYTES);

    g_assert_cmpint(gzclose(file), ==, Z_OK);
    g_assert_cmpint(size, >, 0);
    input = g_realloc(input, size);
    LLVMFuzzerTestOneInput(input, size);
}

int main(int argc, char **argv)
{
    const char *directory = g_getenv("HCA_CASES");
    g_autoptr(GDir) cases = g_dir_open(directory, 0, NULL);
    /* GLib frees a case's data only if it runs the case. */
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    const char *name;

    g_test_init(&argc, &argv, NULL);
    while ((name = g_dir_read_name(cases))) {
        g_autofree char *test = g_strconcat("/fuzz/", name, NULL);
        char *path = g_build_filename(directory, name, NULL);

        g_ptr_array_add(paths, path);
        g_test_add_data_func(test, path, test_case);
    }
    return g_test_run();
}
