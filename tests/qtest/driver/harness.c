/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "harness.h"
#include "vm.h"

/* Generous, as only a failing test waits this long. */
#define PATIENCE_US (60 * G_USEC_PER_SEC)

typedef struct Test {
    const char *path;
    void (*run)(void);
} Test;

typedef struct Deferred {
    void (*action)(void *);
    void *data;
} Deferred;

static GQueue tests = G_QUEUE_INIT;
static GQueue deferred = G_QUEUE_INIT;
static char *directory;

void test_add(const char *path, void (*run)(void))
{
    Test test = { path, run };

    g_queue_push_tail(&tests, g_memdup2(&test, sizeof(test)));
}

void cites(const char *rule)
{
    g_test_message("rule %s", rule);
}

void test_defer(void (*action)(void *), void *data)
{
    Deferred entry = { action, data };

    g_queue_push_head(&deferred, g_memdup2(&entry, sizeof(entry)));
}

void *test_alloc(size_t size)
{
    void *memory = g_malloc0(size);

    test_defer(g_free, memory);
    return memory;
}

char *test_format(const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    test_defer(g_free, text);
    return text;
}

char *test_path(const char *name)
{
    static unsigned serial;

    return test_format("%s/%s%u", directory, name, serial++);
}

void test_keep_waiting(int64_t since, const char *condition)
{
    if (g_get_monotonic_time() - since > PATIENCE_US) {
        g_error("waited in vain for: %s", condition);
    }
    g_usleep(20);
}

static void run_test(const void *data)
{
    const Test *test = data;
    Deferred *entry;

    test->run();
    while ((entry = g_queue_pop_head(&deferred))) {
        entry->action(entry->data);
        g_free(entry);
    }
}

static void remove_directory(void)
{
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    const char *name;

    while ((name = g_dir_read_name(listing))) {
        g_autofree char *path = g_build_filename(directory, name, NULL);

        unlink(path);
    }
    rmdir(directory);
    g_free(directory);
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    directory = g_dir_make_tmp("hca-qtest-XXXXXX", NULL);
    g_assert_nonnull(directory);
    for (GList *link = tests.head; link; link = link->next) {
        const Test *test = link->data;

        if (g_regex_match_simple(board()->tests, test->path, 0, 0)) {
            g_test_add_data_func(test->path, test, run_test);
        }
    }
    status = g_test_run();
    vm_stop_shared();
    remove_directory();
    g_queue_clear_full(&tests, g_free);
    return status;
}
