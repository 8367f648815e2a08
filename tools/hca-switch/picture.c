/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs Graphviz, and replaces the picture's file with each new drawing. */
#include "picture.h"
#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define INTERVAL_MS 500

struct Picture {
    const HcaFabric *fabric;
    char *path;
    const char *name;   /* in `path` */
    const char *format; /* in `name` */
    /* Held open, as a guest may turn a shared directory into a link. */
    int directory;
    unsigned ticker;
    /* A layout can take long, so a thread waits for it. */
    GThreadPool *painter;
    char *graph; /* the last that was given to it */
};

static bool cannot_draw(const Picture *picture, const char *cause,
                        GError **error)
{
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot draw %s: %s",
                picture->path, cause);
    return false;
}

static bool write_graph(const Picture *picture, const char *graph, int fd,
                        GError **error)
{
    return dprintf(fd, "%s", graph) >= 0 ||
           cannot_draw(picture, g_strerror(errno), error);
}

static bool run_dot(const Picture *picture, int source, int output, int log,
                    GError **error)
{
    char *command[] = { "dot", "-T", (char *)picture->format, NULL };
    char complaint[256] = "";
    int status = -1;
    GPid child;

    if (!g_spawn_async_with_fds(NULL, command, NULL,
                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                NULL, NULL, &child, source, output, log,
                                error)) {
        g_prefix_error(error, "install graphviz, or draw to a .dot file: ");
        return false;
    }
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return status == 0 ||
           cannot_draw(picture,
                       pread(log, complaint, sizeof(complaint) - 1, 0) > 0
                           ? g_strchomp(complaint)
                           : "dot has failed",
                       error);
}

/* dot gets only descriptors, so that it opens no file that others can swap. */
static bool render(const Picture *picture, const char *graph, int output,
                   GError **error)
{
    int source;
    int log;
    bool done;

    if (!strcmp(picture->format, "dot") || !strcmp(picture->format, "gv")) {
        return write_graph(picture, graph, output, error);
    }
    source = memfd_create("graph", MFD_CLOEXEC);
    log = memfd_create("log", MFD_CLOEXEC);
    done = write_graph(picture, graph, source, error) &&
           lseek(source, 0, SEEK_SET) == 0 &&
           run_dot(picture, source, output, log, error);
    close(source);
    close(log);
    return done;
}

/* Neither the new file nor its renaming follows a link. */
static bool paint(const Picture *picture, const char *graph, GError **error)
{
    g_autofree char *draft =
        g_strdup_printf(".hca-%08x%08x", g_random_int(), g_random_int());
    int fd = openat(picture->directory, draft,
                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    bool done;

    if (fd < 0) {
        return cannot_draw(picture, g_strerror(errno), error);
    }
    done = render(picture, graph, fd, error) &&
           (renameat(picture->directory, draft, picture->directory,
                     picture->name) == 0 ||
            cannot_draw(picture, g_strerror(errno), error));
    if (!done) {
        unlinkat(picture->directory, draft, 0);
    }
    close(fd);
    return done;
}

static void repaint(void *graph, void *picture)
{
    g_autoptr(GError) error = NULL;

    if (!paint(picture, graph, &error)) {
        print_message(error->message);
    }
    g_free(graph);
}

static void update(Picture *picture)
{
    char *graph = hca_fabric_draw(picture->fabric);

    if (strcmp(graph, picture->graph) != 0) {
        g_thread_pool_push(picture->painter, g_strdup(graph), NULL);
    }
    g_free(picture->graph);
    picture->graph = graph;
}

static gboolean tick(void *opaque)
{
    Picture *picture = opaque;

    if (!g_thread_pool_unprocessed(picture->painter)) {
        update(picture);
    }
    return G_SOURCE_CONTINUE;
}

Picture *picture_new(const HcaFabric *fabric, const char *path, GError **error)
{
    const char *ending = strrchr(path, '.');
    g_autofree char *directory = g_path_get_dirname(path);
    Picture *picture;

    if (!ending || !ending[1] || strchr(ending, '/')) {
        g_set_error(
            error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
            "cannot tell the format of %s: end its name in .svg, .png, .pdf or .dot",
            path);
        return NULL;
    }
    picture = g_new(Picture, 1);
    picture->fabric = fabric;
    picture->path = g_strdup(path);
    picture->name = basename(picture->path);
    picture->format = strrchr(picture->name, '.') + 1;
    picture->graph = hca_fabric_draw(fabric);
    picture->painter = g_thread_pool_new(repaint, picture, 1, false, NULL);
    picture->ticker = g_timeout_add(INTERVAL_MS, tick, picture);
    picture->directory = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (!(picture->directory < 0
              ? cannot_draw(picture, g_strerror(errno), error)
              : paint(picture, picture->graph, error))) {
        g_clear_pointer(&picture, picture_free);
    }
    return picture;
}

void picture_free(Picture *picture)
{
    g_source_remove(picture->ticker);
    update(picture);
    g_thread_pool_free(picture->painter, false, true);
    close(picture->directory);
    g_free(picture->graph);
    g_free(picture->path);
    g_free(picture);
}
