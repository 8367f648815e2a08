/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes packets and frames to a pcap file. */
#include "link/capture.h"

#include "base/bytes.h"
#include "wire/crc.h"
#include "wire/roce.h"

#include <errno.h>
#include <fcntl.h>
#include <isa-l/crc.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define PCAP_MAGIC 0xa1b2c3d4
#define PCAP_LINK_ETHERNET 1
#define PCAP_LINK_ERF 197
#define ERF_ETHERNET 2
#define ERF_INFINIBAND 21
#define ERF_VARYING_LENGTH 0x04
/* So that ERF's lengths hold it. No port takes a frame nearly as long. */
#define LONGEST_FRAME 65000

typedef struct FileHeader {
    uint32_t magic;
    uint16_t major;
    uint16_t minor;
    uint32_t unused[2];
    uint32_t longest;
    uint32_t link_type;
} FileHeader;

typedef struct PcapHeader {
    uint32_t seconds;
    uint32_t microseconds;
    uint32_t captured;
    uint32_t original;
} PcapHeader;

typedef struct ErfHeader {
    uint64_t time; /* little-endian seconds, with 32 bits after the point */
    uint8_t type;
    uint8_t flags;
    uint8_t record_length[2];
    uint8_t losses[2];
    uint8_t wire_length[2];
} ErfHeader;

struct HcaCapture {
    HcaMachine *machine;
    char *path;
    uint32_t link_type;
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
    const FileHeader header = {
        .magic = PCAP_MAGIC,
        .major = 2,
        .minor = 4,
        .longest = UINT16_MAX,
        .link_type = capture->link_type,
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

static HcaCapture *open_as(HcaMachine *machine, const char *path,
                           uint32_t link_type, GError **error)
{
    HcaCapture *capture = g_new0(HcaCapture, 1);
    const char *cause;

    capture->machine = machine;
    capture->path = g_strdup(path);
    capture->link_type = link_type;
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

HcaCapture *hca_capture_open(HcaMachine *machine, const char *path,
                             GError **error)
{
    return open_as(machine, path, PCAP_LINK_ERF, error);
}

HcaCapture *hca_capture_open_ethernet(HcaMachine *machine, const char *path,
                                      GError **error)
{
    return open_as(machine, path, PCAP_LINK_ETHERNET, error);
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

/* All that the records of one packet, burst or frame share. */
typedef struct Batch {
    HcaCapture *capture;
    unsigned interface;
    int64_t now;
} Batch;

static void append(const Batch *batch, const void *bytes, size_t length)
{
    g_byte_array_append(batch->capture->pending, bytes, (guint)length);
}

static void add_pcap_header(const Batch *batch, size_t length)
{
    PcapHeader header = {
        .seconds = (uint32_t)(batch->now / G_USEC_PER_SEC),
        .microseconds = (uint32_t)(batch->now % G_USEC_PER_SEC),
        .captured = (uint32_t)length,
        .original = (uint32_t)length,
    };

    append(batch, &header, sizeof(header));
}

static void add_erf_headers(const Batch *batch, uint8_t type, size_t padding,
                            size_t length)
{
    uint64_t seconds = (uint64_t)batch->now / G_USEC_PER_SEC;
    uint64_t microseconds = (uint64_t)batch->now % G_USEC_PER_SEC;
    size_t total = sizeof(ErfHeader) + padding + length;
    ErfHeader header = {
        .time = GUINT64_TO_LE(seconds << 32 |
                              (microseconds << 32) / G_USEC_PER_SEC),
        .type = type,
        .flags = ERF_VARYING_LENGTH | (batch->interface & 3),
    };

    hca_put16(header.record_length, (uint16_t)total);
    hca_put16(header.wire_length, (uint16_t)length);
    add_pcap_header(batch, total);
    append(batch, &header, sizeof(header));
}

static void add_ethernet(void *opaque, const uint8_t *bytes, size_t length)
{
    static const uint8_t padding[2];
    const Batch *batch = opaque;
    uint32_t check;

    length = MIN(length, LONGEST_FRAME);
    if (batch->capture->link_type == PCAP_LINK_ETHERNET) {
        add_pcap_header(batch, length);
        append(batch, bytes, length);
        return;
    }
    /* In ERF, a frame has its check sequence. */
    check = GUINT32_TO_LE(crc32_gzip_refl(0, bytes, length));
    add_erf_headers(batch, ERF_ETHERNET, sizeof(padding),
                    length + sizeof(check));
    append(batch, padding, sizeof(padding));
    append(batch, bytes, length);
    append(batch, &check, sizeof(check));
}

static void finish(HcaCapture *capture)
{
    const char *cause = write_pending(capture);

    if (cause) {
        capture->failed = true;
        hca_log(capture->machine, HCA_LOG_WARNING,
                "the capture to '%s' has stopped: %s", capture->path, cause);
    }
}

void hca_capture_packet(HcaCapture *capture, unsigned interface,
                        const HcaPacket *packet)
{
    Batch batch = { capture, interface, g_get_real_time() };

    /* A port may have become InfiniBand since the file was begun. */
    if (capture->failed || capture->link_type == PCAP_LINK_ETHERNET) {
        return;
    }
    for (uint32_t i = 0; i < hca_packet_count(packet); i++) {
        uint8_t bytes[HCA_MAX_WIRE_BYTES];
        HcaPacket single;
        size_t length;

        hca_packet_slice(packet, i, 1, &single);
        length = hca_packet_seal(&single, bytes);
        add_erf_headers(&batch, ERF_INFINIBAND, 0, length);
        append(&batch, bytes, length);
    }
    finish(capture);
}

void hca_capture_frame(HcaCapture *capture, unsigned interface,
                       const HcaFrame *frame)
{
    Batch batch = { capture, interface, g_get_real_time() };

    if (!capture->failed) {
        hca_ethernet_cut(frame, add_ethernet, &batch);
        finish(capture);
    }
}
