/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "link/capture.h"

#include "base/bytes.h"
#include "wire/crc.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PCAP_MAGIC 0xa1b2c3d4
#define PCAP_LINK_ERF 197
#define ERF_INFINIBAND 21
#define ERF_VARYING_LENGTH 0x04

typedef struct FileHeader {
    uint32_t magic;
    uint16_t major;
    uint16_t minor;
    uint32_t unused[2];
    uint32_t longest;
    uint32_t link_type;
} FileHeader;

typedef struct RecordHeader {
    /* pcap's */
    uint32_t seconds;
    uint32_t microseconds;
    uint32_t captured;
    uint32_t original;
    /* ERF's */
    uint64_t time; /* little-endian seconds, with 32 bits after the point */
    uint8_t type;
    uint8_t flags;
    uint8_t record_length[2];
    uint8_t losses[2];
    uint8_t wire_length[2];
} RecordHeader;

#define ERF_HEADER (sizeof(RecordHeader) - offsetof(RecordHeader, time))

struct HcaCapture {
    HcaMachine *machine;
    char *path;
    int fd;
    off_t size;
    bool failed;
    GByteArray *pending;
};

/* Returns the cause of a failure, after which the file has no half record. */
static const char *write_pending(HcaCapture *capture)
{
    GByteArray *pending = capture->pending;
    size_t done = 0;

    while (done < pending->len) {
        ssize_t count =
            write(capture->fd, pending->data + done, pending->len - done);

        if (count < 0 && errno != EINTR) {
            const char *cause = g_strerror(errno);

            return ftruncate(capture->fd, capture->size) == 0
                       ? cause
                       : g_strerror(errno);
        }
        done += (size_t)MAX(count, 0);
    }
    capture->size += (off_t)done;
    g_byte_array_set_size(pending, 0);
    return NULL;
}

static const char *start_file(HcaCapture *capture)
{
    static const FileHeader header = {
        .magic = PCAP_MAGIC,
        .major = 2,
        .minor = 4,
        .longest = UINT16_MAX,
        .link_type = PCAP_LINK_ERF,
    };
    struct stat file;

    if (capture->fd < 0 || fstat(capture->fd, &file) < 0) {
        return g_strerror(errno);
    }
    /* A pipe's reader could stop the machine. */
    if (!S_ISREG(file.st_mode)) {
        return "that is not a regular file";
    }
    if (flock(capture->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        return "another capture is writing it";
    }
    if (ftruncate(capture->fd, 0) < 0) {
        return g_strerror(errno);
    }
    g_byte_array_append(capture->pending, (const uint8_t *)&header,
                        sizeof(header));
    return write_pending(capture);
}

HcaCapture *hca_capture_open(HcaMachine *machine, const char *path,
                             GError **error)
{
    HcaCapture *capture = g_new0(HcaCapture, 1);
    const char *cause;

    capture->machine = machine;
    capture->path = g_strdup(path);
    capture->pending = g_byte_array_new();
    capture->fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
    cause = start_file(capture);
    if (cause) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED,
                    "cannot capture to '%s': %s; name another file", path,
                    cause);
        g_clear_pointer(&capture, hca_capture_close);
    }
    return capture;
}

void hca_capture_close(HcaCapture *capture)
{
    if (capture->fd >= 0) {
        close(capture->fd);
    }
    g_byte_array_unref(capture->pending);
    g_free(capture->path);
    g_free(capture);
}

static void add_record(GByteArray *pending, int64_t now, unsigned interface,
                       const HcaPacket *packet)
{
    uint8_t bytes[HCA_MAX_WIRE_BYTES];
    uint16_t length = (uint16_t)hca_packet_seal(packet, bytes);
    uint64_t seconds = (uint64_t)now / G_USEC_PER_SEC;
    uint64_t microseconds = (uint64_t)now % G_USEC_PER_SEC;
    RecordHeader header = {
        .seconds = (uint32_t)seconds,
        .microseconds = (uint32_t)microseconds,
        .captured = ERF_HEADER + length,
        .original = ERF_HEADER + length,
        .time = GUINT64_TO_LE(seconds << 32 |
                              (microseconds << 32) / G_USEC_PER_SEC),
        .type = ERF_INFINIBAND,
        .flags = ERF_VARYING_LENGTH | (interface & 3),
    };

    hca_put16(header.record_length, ERF_HEADER + length);
    hca_put16(header.wire_length, length);
    g_byte_array_append(pending, (const uint8_t *)&header, sizeof(header));
    g_byte_array_append(pending, bytes, length);
}

void hca_capture_packet(HcaCapture *capture, unsigned interface,
                        const HcaPacket *packet)
{
    int64_t now = g_get_real_time();
    const char *cause;

    if (capture->failed) {
        return;
    }
    for (uint32_t i = 0; i < hca_packet_count(packet); i++) {
        HcaPacket single;

        hca_packet_slice(packet, i, 1, &single);
        add_record(capture->pending, now, interface, &single);
    }
    cause = write_pending(capture);
    if (cause) {
        capture->failed = true;
        hca_log(capture->machine, HCA_LOG_WARNING,
                "the capture to '%s' has stopped: %s", capture->path, cause);
    }
}
