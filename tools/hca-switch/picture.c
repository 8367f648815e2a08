/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "picture.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>

#define INTERVAL_MS 500

struct Picture {
    const HcaFabric *fabric;
    char *path;
    const char *format; /* in `path` */
    unsigned ticker;
    /* A layout can take long, so a thread waits for it. */
    GThreadPool *painter;
    char *graph; /* the last that was given to it */
};

static bool run_dot(const Picture *picture, char *source, GError **error)
{
    g_autofree char *made = g_strconcat(source, ".out", NULL);
    g_autofree char *complaint = NULL;
    char *command[] = { "dot",  "-T", (char *)picture->format, "-o", made,
                        source, NULL };
    int status;

    if (!g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
                      NULL, &complaint, &status, error)) {
        g_prefix_error(error, "install graphviz, or draw to a .dot file: ");
        return false;
    }
    if (status != 0 || g_rename(made, picture->path) < 0) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cannot draw %s: %s", picture->path,
                    status ? g_strchomp(complaint) : g_strerror(errno));
        g_unlink(made);
        return false;
    }
    return true;
}

static bool paint(const Picture *picture, const char *graph, GError **error)
{
    g_autofree char *source = g_strconcat(picture->path, ".hca-source", NULL);
    bool done;

    if (!strcmp(picture->format, "dot") || !strcmp(picture->format, "gv")) {
        return g_file_set_contents(picture->path, graph, -1, error);
    }
    done = g_file_set_contents(source, graph, -1, error) &&
           run_dot(picture, source, error);
    g_unlink(source);
    return done;
}

static void repaint(void *graph, void *picture)
{
    g_autoptr(GError) error = NULL;

    if (!paint(picture, graph, &error)) {
        g_printerr("hca-switch: %s\n", error->message);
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
    /* dot would take a name that begins with a dash for an option. */
    picture->path = g_canonicalize_filename(path, NULL);
    picture->format = strrchr(picture->path, '.') + 1;
    picture->graph = hca_fabric_draw(fabric);
    picture->painter = g_thread_pool_new(repaint, picture, 1, false, NULL);
    picture->ticker = g_timeout_add(INTERVAL_MS, tick, picture);
    if (!paint(picture, picture->graph, error)) {
        g_clear_pointer(&picture, picture_free);
    }
    return picture;
}

void picture_free(Picture *picture)
{
    g_source_remove(picture->ticker);
    update(picture);
    g_thread_pool_free(picture->painter, false, true);
    g_free(picture->graph);
    g_free(picture->path);
    g_free(picture);
}
