/* SPDX-License-Identifier: GPL-2.0-or-later */
/* hca-scale: how long it takes to make many objects, and large ones. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../common/adapter.h"
#include "../common/util.h"

#define PIECE (4 * MIB)

static Adapter adapter;
static struct ibv_cq *cq;
static uint8_t *page;

static void add_qp(void)
{
    struct ibv_qp_init_attr init = {
        .qp_type = IBV_QPT_RC,
        .send_cq = cq,
        .recv_cq = cq,
        .cap = { 16, 16, 1, 1 },
    };
    struct ibv_qp *qp = NEED(ibv_create_qp(adapter.pd, &init));
    struct ibv_ah_attr path = adapter_path(&adapter, &adapter.address, false);

    qp_bring_up(qp, adapter_qp_attr(&adapter, path, qp->qp_num), IBV_QPS_RTS);
}

static void add_region(void)
{
    NEED(ibv_reg_mr(adapter.pd, page, PAGE_BYTES, IBV_ACCESS_LOCAL_WRITE));
}

static double grow(void (*add)(void), uint64_t total)
{
    static uint64_t count;
    static double seconds;
    double start = now_seconds();

    for (; count < total; count++) {
        add();
    }
    seconds += now_seconds() - start;
    return seconds;
}

/* The same pages again and again, so that the guest need not have them all. */
static double register_once(size_t size)
{
    uint8_t *area = map_pages(size, MAP_PRIVATE | MAP_NORESERVE);
    int fd = SYS(memfd_create("piece", 0));
    struct ibv_mr *mr;
    double seconds;

    MUST(ftruncate(fd, PIECE));
    for (size_t at = 0; at < size; at += PIECE) {
        MUST(-(mmap(area + at, MIN(PIECE, size - at), PROT_READ | PROT_WRITE,
                    MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd,
                    0) == MAP_FAILED));
    }
    seconds = -now_seconds();
    mr = NEED(ibv_reg_mr(adapter.pd, area, size, IBV_ACCESS_LOCAL_WRITE));
    seconds += now_seconds();
    MUST(ibv_dereg_mr(mr));
    MUST(munmap(area, size));
    close(fd);
    return seconds;
}

int main(int argc, char **argv)
{
    const char *kind = argc == 2 ? argv[1] : "";
    void (*add)(void) = !strcmp(kind, "qps")       ? add_qp
                        : !strcmp(kind, "regions") ? add_region
                                                   : NULL;
    char line[32];

    if (!add && strcmp(kind, "mebibytes") != 0) {
        fail_usage("Usage: hca-scale qps|regions|mebibytes\n"
                   "For each number that it reads, it comes to hold so many, "
                   "and prints\nthe number and the seconds that they took.");
    }
    adapter_open(&adapter, &(PortChoice){ .port = 1, .gid_index = ANY_GID });
    cq = NEED(ibv_create_cq(adapter.context, 1, NULL, NULL, 0));
    page = map_pages(PAGE_BYTES, MAP_PRIVATE);
    while (fgets(line, sizeof(line), stdin)) {
        uint64_t number;

        line[strcspn(line, "\n")] = 0;
        number = parse_number(kind, line, 1, UINT32_MAX);
        printf("%s %f\n", line,
               add ? grow(add, number) : register_once(number * MIB));
        fflush(stdout);
    }
    return 0;
}
