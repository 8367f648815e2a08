/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the launcher to switch nodes off and on. */
#include "power.h"

#include "guest.h"

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* The launcher then takes the request from our output. */
#define EXIT_FOR_THE_LAUNCHER 100
#define PREFIX "hca-ctl: "

/* What we use of the protocol in scripts/guest/agent/agent.h. */
enum {
    FRAME_SPAWN = 1,
    FRAME_EXIT = 8,
    SPAWN_BYTES = 16,
    DATA_MAX = 32 * 1024,
};

typedef struct Frame {
    struct {
        uint32_t type;
        uint32_t channel;
        uint32_t length;
    } header;
    char payload[DATA_MAX + 1];
} Frame;

static bool send_request(int launcher, const char *request)
{
    Frame frame = { { FRAME_SPAWN, 1, SPAWN_BYTES + strlen(request) + 1 }, "" };
    size_t length = sizeof(frame.header) + frame.header.length;

    g_strlcpy(frame.payload + SPAWN_BYTES, request, DATA_MAX - SPAWN_BYTES);
    g_strdelimit(frame.payload + SPAWN_BYTES, " ", '\0');
    return send(launcher, &frame, length, MSG_NOSIGNAL) == (ssize_t)length;
}

static bool receive(int launcher, void *data, size_t length)
{
    return recv(launcher, data, length, MSG_WAITALL) == (ssize_t)length;
}

/* It is a status of 0, or else begins with a complaint. */
static bool await_answer(int launcher, GError **error)
{
    Frame frame = { 0 };
    char *text = frame.payload;

    if (!receive(launcher, &frame.header, sizeof(frame.header)) ||
        frame.header.length > DATA_MAX ||
        !receive(launcher, text, frame.header.length)) {
        return FAIL(error, CTL_UNREACHABLE, "the run has ended");
    }
    text += g_str_has_prefix(text, PREFIX) ? strlen(PREFIX) : 0;
    return frame.header.type == FRAME_EXIT ||
           FAIL(error, CTL_REFUSED, "%s", g_strchomp(text));
}

static bool ask_launcher(const char *directory, const char *request,
                         GError **error)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    int launcher = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    bool done;

    g_snprintf(address.sun_path, sizeof(address.sun_path), "%s/launcher.sock",
               directory);
    if (launcher >= 0 && connect(launcher, &address, sizeof(address)) == 0 &&
        send_request(launcher, request)) {
        done = await_answer(launcher, error);
    } else {
        done = FAIL(error, CTL_UNREACHABLE,
                    "power needs a run of run-vm.sh that has started, and "
                    "there is none in %s: %s",
                    directory, g_strerror(errno));
    }
    if (launcher >= 0) {
        close(launcher);
    }
    return done;
}

bool power_switch(const Nodes *nodes, char **words, GError **error)
{
    static const char *const actions[] = { "off", "on", "cycle", NULL };
    g_autofree char *directory = g_path_get_dirname(nodes->sockets->pdata[0]);
    g_autofree char *request = NULL;

    if (!words[1] || words[2] || !g_strv_contains(actions, words[1])) {
        return FAIL(error, CTL_USAGE, "power needs one of: off on cycle");
    }
    request = g_strdup_printf("power %s %u", words[1], nodes->chosen);
    /* Waiting here would hold up the calls of all other guests. */
    if (guest_node()) {
        puts(request);
        exit(EXIT_FOR_THE_LAUNCHER);
    }
    return ask_launcher(directory, request, error);
}
