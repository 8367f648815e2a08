/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Listens on or connects to a cable's Unix socket, and exchanges greetings. */
#include "link/link_socket.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define BACKLOG 8
#define OFFER_BYTES (HCA_OFFER_FDS * sizeof(int))

/* Padding leaves room for more descriptors than an offer has. */
typedef union Control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(OFFER_BYTES)];
} Control;

void hca_close_fds(int *fds, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (fds[i] >= 0) {
            close(fds[i]);
            fds[i] = -1;
        }
    }
}

bool hca_link_socket_init(HcaLinkSocket *place, const char *path,
                          GError **error)
{
    const size_t room = sizeof(place->address.sun_path);
    g_autofree char *current = g_get_current_dir();
    g_autofree char *absolute = g_build_filename(current, path, NULL);

    if (!*path || strlen(path) >= room) {
        g_set_error(
            error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
            "cable '%s': a socket's path must have 1 to %zu bytes, and this has %zu",
            path, room - 1, strlen(path));
        return false;
    }
    /* A daemon changes its directory, and may have to meet again after that. */
    if (!g_path_is_absolute(path) && strlen(absolute) < room) {
        path = absolute;
    }
    *place = (HcaLinkSocket){ .address.sun_family = AF_UNIX, .listener = -1 };
    g_strlcpy(place->address.sun_path, path, room);
    return true;
}

static HcaSocketOutcome refuse(const HcaLinkSocket *place, GError **error,
                               int code, const char *problem)
{
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code),
                "cable '%s': %s; name a socket in a directory of your own",
                place->address.sun_path, problem);
    return HCA_SOCKET_FAILED;
}

static HcaSocketOutcome refuse_for_errno(const HcaLinkSocket *place,
                                         GError **error)
{
    int code = errno;

    return refuse(place, error, code,
                  code == EPROTOTYPE ? "another program listens there"
                                     : g_strerror(code));
}

static HcaSocketOutcome listen_at(HcaLinkSocket *place, int fd, GError **error)
{
    const char *path = place->address.sun_path;
    struct stat file;

    if (lstat(path, &file) == 0) {
        if (!S_ISSOCK(file.st_mode)) {
            return refuse(place, error, EEXIST, "that file is not a socket");
        }
        if (unlink(path) < 0 && errno != ENOENT) {
            return refuse_for_errno(place, error);
        }
    }
    /* The file takes its mode from the socket, so it is never open to all. */
    if (fchmod(fd, S_IRUSR | S_IWUSR) < 0 ||
        bind(fd, (struct sockaddr *)&place->address, sizeof(place->address)) <
            0 ||
        listen(fd, BACKLOG) < 0 || lstat(path, &place->bound) < 0) {
        return refuse_for_errno(place, error);
    }
    return HCA_SOCKET_LISTENING;
}

static HcaSocketOutcome join_or_listen(HcaLinkSocket *place, int fd,
                                       bool may_listen, GError **error)
{
    if (connect(fd, (struct sockaddr *)&place->address,
                sizeof(place->address)) == 0) {
        return hca_peer_is_same_user(fd)
                   ? HCA_SOCKET_CONNECTED
                   : refuse(place, error, EACCES, "another user listens there");
    }
    if (errno == ENOENT || errno == ECONNREFUSED) {
        return may_listen ? listen_at(place, fd, error) : HCA_SOCKET_CONTENDED;
    }
    return errno == EAGAIN ? HCA_SOCKET_CONTENDED
                           : refuse_for_errno(place, error);
}

/*
 * A socket that is bound and not yet listening looks like a dead process's, so
 * only the holder of the directory's lock may replace one. On a file system
 * without such locks, we have to go without.
 */
static bool lock_directory(int directory)
{
    return flock(directory, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

HcaSocketOutcome hca_link_socket_open(HcaLinkSocket *place, int *connection,
                                      GError **error)
{
    g_autofree char *parent = g_path_get_dirname(place->address.sun_path);
    int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    HcaSocketOutcome meeting;
    int fd;

    if (directory < 0) {
        return refuse_for_errno(place, error);
    }
    fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    meeting = fd < 0
                  ? refuse_for_errno(place, error)
                  : join_or_listen(place, fd, lock_directory(directory), error);
    close(directory);
    if (meeting == HCA_SOCKET_LISTENING) {
        place->listener = fd;
    } else if (meeting == HCA_SOCKET_CONNECTED) {
        *connection = fd;
    } else {
        hca_close_fds(&fd, 1);
    }
    return meeting;
}

void hca_link_socket_close(HcaLinkSocket *place)
{
    const char *path = place->address.sun_path;
    struct stat file;

    /* While we still listen, nobody takes the socket for a stale one. */
    if (place->listener >= 0 && lstat(path, &file) == 0 &&
        file.st_dev == place->bound.st_dev &&
        file.st_ino == place->bound.st_ino) {
        unlink(path);
    }
    hca_close_fds(&place->listener, 1);
}

bool hca_peer_is_same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);

    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

static bool send_greeting(int connection, HcaGreeting greeting, const int *fds)
{
    struct iovec part = { &greeting, sizeof(greeting) };
    struct msghdr message = { .msg_iov = &part, .msg_iovlen = 1 };
    Control control = { .bytes = { 0 } };

    memcpy(greeting.magic, HCA_GREETING_MAGIC, sizeof(greeting.magic));
    greeting.version = HCA_CABLE_VERSION;
    if (fds) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(OFFER_BYTES);
        memcpy(control.bytes + CMSG_LEN(0), fds, OFFER_BYTES);
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return sendmsg(connection, &message, MSG_NOSIGNAL) == sizeof(greeting);
}

bool hca_greeting_send(int connection, HcaGreetingKind kind,
                       const HcaHistory *history, const int *fds)
{
    HcaGreeting greeting = { .kind = kind };

    if (history) {
        greeting.history = *history;
    }
    return send_greeting(connection, greeting, fds);
}

bool hca_greeting_send_terms(int connection, const HcaShortcutTerms *terms,
                             const int *fds)
{
    HcaGreeting greeting = { .kind = HCA_GREETING_SHORTCUT, .history = { 0 } };

    greeting.terms = *terms;
    return send_greeting(connection, greeting, fds);
}

static void take_fds(const struct msghdr *message, int fds[HCA_OFFER_FDS])
{
    const Control *control = message->msg_control;

    if (message->msg_controllen < CMSG_LEN(0) ||
        control->header.cmsg_type != SCM_RIGHTS) {
        return;
    }
    for (size_t i = 0;
         CMSG_LEN((i + 1) * sizeof(int)) <= control->header.cmsg_len; i++) {
        int fd;

        memcpy(&fd, control->bytes + CMSG_LEN(i * sizeof(int)), sizeof(fd));
        if (i < HCA_OFFER_FDS) {
            fds[i] = fd;
        } else {
            close(fd);
        }
    }
}

HcaGreetingResult hca_greeting_receive(int connection, HcaGreeting *greeting,
                                       int fds[HCA_OFFER_FDS])
{
    struct iovec part = { greeting, sizeof(*greeting) };
    Control control = { .bytes = { 0 } };
    struct msghdr message = {
        .msg_iov = &part,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t length = recvmsg(connection, &message, MSG_CMSG_CLOEXEC);

    for (unsigned i = 0; i < HCA_OFFER_FDS; i++) {
        fds[i] = -1;
    }
    if (length < 0) {
        return errno == EAGAIN || errno == EINTR ? HCA_RECEIVED_NOTHING
                                                 : HCA_RECEIVED_HANGUP;
    }
    take_fds(&message, fds);
    if (length == 0) {
        return HCA_RECEIVED_HANGUP;
    }
    return hca_greeting_is_whole(greeting, (size_t)length) &&
                   !memcmp(greeting->magic, HCA_GREETING_MAGIC,
                           sizeof(greeting->magic))
               ? HCA_RECEIVED_GREETING
               : HCA_RECEIVED_GARBAGE;
}

bool hca_offer_create(int fds[HCA_OFFER_FDS], size_t bytes)
{
    int memory = memfd_create("hca-cable", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    fds[HCA_FD_MEMORY] = memory;
    fds[HCA_FD_WAKE_LISTENER] = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    fds[HCA_FD_WAKE_JOINER] = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    return memory >= 0 && fds[HCA_FD_WAKE_LISTENER] >= 0 &&
           fds[HCA_FD_WAKE_JOINER] >= 0 &&
           ftruncate(memory, (off_t)bytes) == 0 &&
           fcntl(memory, F_ADD_SEALS,
                 F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
}

/* Memory that could shrink would let the peer kill us by SIGBUS. */
static bool is_safe_memory(int fd, size_t bytes)
{
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat file;

    return seals >= 0 && seals & F_SEAL_SHRINK && fstat(fd, &file) == 0 &&
           (size_t)file.st_size == bytes;
}

/* An eventfd has no file type, unlike all that could block or raise SIGPIPE. */
static bool is_safe_eventfd(int fd)
{
    struct stat file;

    return fstat(fd, &file) == 0 && !(file.st_mode & S_IFMT) &&
           fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
}

bool hca_offer_is_safe(const int fds[HCA_OFFER_FDS], size_t bytes)
{
    return is_safe_memory(fds[HCA_FD_MEMORY], bytes) &&
           is_safe_eventfd(fds[HCA_FD_WAKE_LISTENER]) &&
           is_safe_eventfd(fds[HCA_FD_WAKE_JOINER]);
}

void *hca_offer_map(const int fds[HCA_OFFER_FDS], size_t bytes)
{
    void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED,
                        fds[HCA_FD_MEMORY], 0);

    return memory == MAP_FAILED ? NULL : memory;
}
