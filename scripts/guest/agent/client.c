/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-barrier, hca-ctl and hca-on, which the host serves. */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "agent.h"

static Frame frame;
static struct termios saved_terminal;

static int open_channel(uint32_t type, const void *payload, size_t length)
{
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    if (fd < 0 || connect(fd, &agent_address, sizeof(agent_address)) < 0 ||
        !frame_send(fd, type, payload, length)) {
        err(EXIT_AGENT_FAILED, "cannot reach %s", agent_address.sun_path);
    }
    return fd;
}

/* Exits as the far end does. Returns whether it asks for more input. */
static bool serve_channel(int channel)
{
    if (!frame_receive(channel, &frame)) {
        errx(EXIT_AGENT_FAILED, "the other end has gone");
    }
    if (frame.header.type == FRAME_EXIT) {
        exit((uint8_t)frame.payload[0]);
    }
    if (frame.header.type == FRAME_ACK) {
        return true;
    }
    if (!write_all(frame.header.type == FRAME_STDOUT ? STDOUT_FILENO
                                                     : STDERR_FILENO,
                   frame.payload, frame.header.length)) {
        err(EXIT_AGENT_FAILED, "cannot write");
    }
    frame_send(channel, FRAME_ACK, NULL, 0);
    return false;
}

int barrier_main(int argc, char **argv)
{
    int channel;

    if (argc != 1) {
        errx(2, "takes no arguments: it returns once every node has called it");
    }
    channel = open_channel(FRAME_BARRIER, NULL, 0);
    for (;;) {
        serve_channel(channel);
    }
}

static void restore_terminal(void)
{
    tcsetattr(STDIN_FILENO, TCSADRAIN, &saved_terminal);
}

/* Returns a descriptor that is readable when the window has a new size. */
static int take_terminal(void)
{
    struct termios raw;
    sigset_t resize;

    tcgetattr(STDIN_FILENO, &saved_terminal);
    atexit(restore_terminal);
    raw = saved_terminal;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);

    sigemptyset(&resize);
    sigaddset(&resize, SIGWINCH);
    sigprocmask(SIG_BLOCK, &resize, NULL);
    return signalfd(-1, &resize, 0);
}

static void forward_resize(int resizes, int channel)
{
    struct signalfd_siginfo info;
    struct winsize window;

    if (read(resizes, &info, sizeof(info)) > 0 &&
        ioctl(STDIN_FILENO, TIOCGWINSZ, &window) == 0) {
        frame_send(channel, FRAME_RESIZE, &window, sizeof(window));
    }
}

static uint32_t parse_node(const char *name)
{
    const char *digits = strncmp(name, "node", 4) == 0 ? name + 4 : name;
    char *end;
    unsigned long node = strtoul(digits, &end, 10);

    if (*end || node == 0 || node > UINT16_MAX) {
        errx(2, "usage: hca-on NODE [COMMAND [ARG...]], as in: hca-on node2");
    }
    return node;
}

static int spawn_remote(const Spawn *spawn, char **words)
{
    size_t length = sizeof(*spawn);

    memcpy(frame.payload, spawn, length);
    for (; *words; words++) {
        size_t size = strlen(*words) + 1;

        if (size > PAYLOAD_MAX - length) {
            errx(EXIT_AGENT_FAILED, "the command is too long");
        }
        memcpy(frame.payload + length, *words, size);
        length += size;
    }
    return open_channel(FRAME_SPAWN, frame.payload, length);
}

static int run_remote(Spawn spawn, char **words)
{
    struct pollfd watches[] = {
        { .fd = -1, .events = POLLIN },
        { .fd = -1, .events = POLLIN },
        { .fd = STDIN_FILENO, .events = POLLIN },
    };
    struct pollfd *channel = &watches[0], *resizes = &watches[1];
    struct pollfd *input = &watches[2];

    if (spawn.on_terminal) {
        ioctl(STDIN_FILENO, TIOCGWINSZ, &spawn.window);
        resizes->fd = take_terminal();
    }
    channel->fd = spawn_remote(&spawn, words);

    while (poll(watches, 3, -1) >= 0) {
        if (input->revents) {
            ssize_t length = read(STDIN_FILENO, frame.payload, DATA_MAX);

            frame_send(channel->fd, FRAME_STDIN, frame.payload,
                       length > 0 ? length : 0);
            input->fd = -1;
        }
        if (resizes->revents) {
            forward_resize(resizes->fd, channel->fd);
        }
        if (channel->revents && serve_channel(channel->fd)) {
            input->fd = STDIN_FILENO;
        }
    }
    err(EXIT_AGENT_FAILED, "poll");
}

int on_main(int argc, char **argv)
{
    char *shell[] = { "bash", "-l", NULL };
    Spawn spawn = {
        .node = parse_node(argc > 1 ? argv[1] : ""),
        .on_terminal = argc == 2 && isatty(STDIN_FILENO),
    };

    return run_remote(spawn, argc > 2 ? argv + 2 : shell);
}

/* The next word that is neither an option of hca-ctl nor the value of one. */
static char **skip_options(char **words)
{
    while (*words && strncmp(*words, "--", 2) == 0) {
        bool has_value = words[1] && !strchr(*words, '=') &&
                         strcmp(*words, "--json") != 0 &&
                         strcmp(*words, "--") != 0;

        words += has_value ? 2 : 1;
    }
    return words;
}

/* The host opens no file for a guest: one of rules goes along as input. */
int ctl_main(int argc, char **argv)
{
    char **command = skip_options(argv + 1);
    bool reads = *command && (strcmp(*command, "load") == 0 ||
                              strcmp(*command, "check") == 0);
    const char *named = reads ? *skip_options(command + 1) : NULL;
    const char *path = named ? named : "/dev/null";
    int input = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY);
    struct stat file;

    if (input < 0 || dup2(input, STDIN_FILENO) < 0 || fstat(input, &file) < 0 ||
        S_ISDIR(file.st_mode)) {
        errx(EXIT_FAILURE, "%s: there is no such file to read", path);
    }
    translate_device_names(argv + 1);
    return run_remote((Spawn){ 0 }, argv + 1);
}
