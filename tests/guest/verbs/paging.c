/* SPDX-License-Identifier: GPL-2.0-or-later */
/* On-demand regions, whose pages come and go. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fixture.h"

#define ON_DEMAND (FULL_ACCESS | IBV_ACCESS_ON_DEMAND)
#define DATA_PAGES (DATA_BYTES / PAGE_BYTES)
#define LONG_PAGES howmany(LONG, PAGE_BYTES)
#define TERABYTE (MIB * MIB)
#define NOBODY 65534
/* What one of the driver's tables costs, and what a last-level one maps. */
#define TABLE_BYTES (8 * KIB)
#define TABLE_SPAN (512 * PAGE_BYTES)

static struct ibv_mr *implicit_region(void)
{
    return NEED(ibv_reg_mr(adapter.pd, NULL, SIZE_MAX, ON_DEMAND));
}

static void page_on_demand(End *end)
{
    MUST(ibv_dereg_mr(end->mr));
    end->mr = region(end, adapter.pd, ON_DEMAND);
}

static Pair paged_pair(enum ibv_qp_type type)
{
    Pair pair = connected_pair(type);

    page_on_demand(&pair.a);
    page_on_demand(&pair.b);
    return pair;
}

static void run(Request access)
{
    post(access);
    expect_completion(access.from->cq, IBV_WC_SUCCESS);
}

static void transfer(const Pair *pair, enum ibv_wr_opcode opcode)
{
    run(request(&pair->a, &pair->b, opcode, LONG));
}

static void map_at(void *address, size_t length, int protection)
{
    EXPECT(mmap(address, length, protection,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == address);
}

static size_t resident_pages(void *start, size_t pages)
{
    unsigned char resident[pages];
    size_t count = 0;

    SYS(mincore(start, pages * PAGE_BYTES, resident));
    for (size_t i = 0; i < pages; i++) {
        count += resident[i] & 1;
    }
    return count;
}

static void expect_zeros(const uint8_t *data, size_t length)
{
    EXPECT(!data[0] && memcmp(data, data + 1, length - 1) == 0);
}

static void follows_the_mapping(void)
{
    for (int implicit = 0; implicit < 2; implicit++) {
        Pair pair = paged_pair(IBV_QPT_RC);
        uint8_t *old = map_pages(DATA_BYTES, MAP_PRIVATE);

        in_case(implicit ? "implicit" : "explicit");
        if (implicit) {
            pair.b.mr = implicit_region();
        }
        transfer(&pair, IBV_WR_RDMA_WRITE);
        expect_copied(&pair.b, 0, &pair.a, LONG);

        /* The old pages live on elsewhere, and must be left alone. */
        EXPECT(mremap(pair.b.data, DATA_BYTES, DATA_BYTES,
                      MREMAP_MAYMOVE | MREMAP_FIXED, old) == old);
        map_at(pair.b.data, DATA_BYTES, PROT_READ | PROT_WRITE);
        memset(old, 0, DATA_BYTES);
        transfer(&pair, IBV_WR_RDMA_WRITE);
        EXPECT(memcmp(pair.b.data, pair.a.data, LONG) == 0);
        expect_zeros(old, DATA_BYTES);

        SYS(madvise(pair.b.data, DATA_BYTES, MADV_DONTNEED));
        transfer(&pair, IBV_WR_RDMA_READ);
        expect_zeros(pair.a.data, LONG);
    }
}

static void copy_on_write(void)
{
    Pair pair = paged_pair(IBV_QPT_RC);
    int written[2];
    pid_t child;
    char byte;

    exchange(&pair.a, &pair.b);
    SYS(pipe(written));
    child = SYS(fork());
    if (!child) {
        SYS(read(written[0], &byte, 1));
        expect_untouched(&pair.b);
        _exit(EXIT_SUCCESS);
    }
    transfer(&pair, IBV_WR_RDMA_WRITE);
    expect_copied(&pair.b, 0, &pair.a, LONG);
    SYS(write(written[1], "", 1));
    EXPECT_EQ(reap(child), 0);
}

static void sparse_terabyte(void)
{
    uint8_t *memory = map_pages(TERABYTE, MAP_PRIVATE | MAP_NORESERVE);
    struct ibv_mr *mr =
        NEED(ibv_reg_mr(adapter.pd, memory, TERABYTE, ON_DEMAND));
    Pair pair = connected_pair(IBV_QPT_RC);
    Request access = request(&pair.a, &pair.b, IBV_WR_RDMA_WRITE, LONG);

    SYS(madvise(memory, TERABYTE, MADV_NOHUGEPAGE));
    access.rkey = mr->rkey;
    /* Each write goes from one last-level table into the next. */
    for (size_t at = 2 * MIB; at < TERABYTE; at *= 8) {
        access.address = (uintptr_t)memory + at - SHORT;
        run(access);
        EXPECT_EQ(resident_pages(memory + at - MIB, 2 * MIB / PAGE_BYTES),
                  1 + howmany(LONG - SHORT, PAGE_BYTES));
        EXPECT(memcmp(memory + at - SHORT, pair.a.data, LONG) == 0);
    }
}

static void unmap(const End *end)
{
    SYS(munmap(end->data, DATA_BYTES));
}

static void make_read_only(const End *end)
{
    SYS(mprotect(end->data, DATA_BYTES, PROT_READ));
}

static void make_inaccessible(const End *end)
{
    SYS(mprotect(end->data, DATA_BYTES, PROT_NONE));
}

typedef struct Denial {
    const char *name;
    enum ibv_wr_opcode opcode;
    bool at_responder;
    bool writes;
    enum ibv_wc_status status;
} Denial;

static const Denial denials[] = {
    { "write target", IBV_WR_RDMA_WRITE, true, true, IBV_WC_REM_ACCESS_ERR },
    { "read source", IBV_WR_RDMA_READ, true, false, IBV_WC_REM_ACCESS_ERR },
    { "atomic target", IBV_WR_ATOMIC_FETCH_AND_ADD, true, true,
      IBV_WC_REM_ACCESS_ERR },
    { "receive", IBV_WR_SEND, true, true, IBV_WC_REM_OP_ERR },
    { "write source", IBV_WR_RDMA_WRITE, false, false, IBV_WC_LOC_PROT_ERR },
    { "read target", IBV_WR_RDMA_READ, false, true, IBV_WC_LOC_PROT_ERR },
    { "atomic result", IBV_WR_ATOMIC_FETCH_AND_ADD, false, true,
      IBV_WC_LOC_PROT_ERR },
};

/* The adapter has had every right to the pages before `spoil` takes them. */
static void expect_denials(void (*spoil)(const End *end), bool readable)
{
    Pair bystander = connected_pair(IBV_QPT_RC);

    bystander.a.mr = bystander.b.mr = implicit_region();
    for (const Denial *d = denials; d < denials + ARRAY_SIZE(denials); d++) {
        Pair pair = connected_pair(IBV_QPT_RC);
        const End *spoilt = d->at_responder ? &pair.b : &pair.a;
        bool denied = d->writes || !readable;

        in_case("%s", d->name);
        pair.a.mr = pair.b.mr = bystander.a.mr;
        exchange(&pair.a, &pair.b);
        exchange(&pair.b, &pair.a);
        post_receive(&pair.b, 0);
        spoil(spoilt);
        post(request(&pair.a, &pair.b, d->opcode, LONG));
        expect_completion(pair.a.cq, denied ? d->status : IBV_WC_SUCCESS);
        if (denied && d->opcode == IBV_WR_SEND) {
            expect_completion(pair.b.cq, IBV_WC_LOC_PROT_ERR);
        } else if (denied && d->at_responder) {
            expect_event(IBV_EVENT_QP_ACCESS_ERR, pair.b.qp);
        }
        EXPECT_EQ(query(&pair.b).qp_state == IBV_QPS_ERR,
                  denied && d->at_responder);
        if (readable) {
            expect_untouched(spoilt);
        }
        exchange(&bystander.a, &bystander.b);
    }
}

static void unmapped(void)
{
    expect_denials(unmap, false);
    expect_denials(make_inaccessible, false);
}

static void read_only(void)
{
    expect_denials(make_read_only, true);
}

static void outside_the_process(void)
{
    static const uint64_t addresses[] = { 0, 1ULL << 47, 0xffffffff81000000,
                                          UINT64_MAX - LONG };
    struct ibv_mr *mr = implicit_region();

    for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
        Pair pair = connected_pair(IBV_QPT_RC);
        Request access = request(&pair.a, &pair.b, IBV_WR_RDMA_READ, LONG);

        in_case("address %#lx", addresses[i]);
        access.rkey = mr->rkey;
        access.address = addresses[i];
        post(access);
        expect_completion(pair.a.cq, IBV_WC_REM_ACCESS_ERR);
        expect_untouched(&pair.a);
    }
}

static void unreliable(void)
{
    Pair ud = paged_pair(IBV_QPT_UD);
    Pair uc = connected_pair(IBV_QPT_UC);

    page_on_demand(&uc.a);
    exchange(&uc.a, &uc.b);
    exchange(&ud.a, &ud.b);
    make_read_only(&ud.b);
    post_receive(&ud.b, 0);
    run(request(&ud.a, &ud.b, IBV_WR_SEND, SHORT));
    expect_completion(ud.b.cq, IBV_WC_LOC_PROT_ERR);
    expect_untouched(&ud.b);
}

static int advise(const End *end, enum ibv_advise_mr_advice advice,
                  uint32_t flags, size_t length)
{
    struct ibv_sge sge = sge_of(end, length);

    return ibv_advise_mr(adapter.pd, advice, flags, &sge, 1);
}

#define PREFETCH(end, kind, length)                                            \
    advise(end, IBV_ADVISE_MR_ADVICE_PREFETCH##kind, IBV_ADVISE_MR_FLAG_FLUSH, \
           length)

/* What `rdma statistic` says about the only on-demand region. */
static void expect_counted(size_t faults, size_t invalidations,
                           size_t prefetched)
{
    FILE *tool = NEED(popen("rdma statistic show mr | tr -s ' \\n' ' '", "r"));
    char actual[4096] = "";
    char expected[128];

    EXPECT(fread(actual, 1, sizeof(actual) - 1, tool));
    EXPECT_EQ(pclose(tool), 0);
    snprintf(expected, sizeof(expected),
             "page_faults %zu page_invalidations %zu page_prefetch %zu ",
             faults, invalidations, prefetched);
    if (!strstr(actual, expected)) {
        fail_case("expected '%s' in: %s", expected, actual);
    }
}

static void prefetch_and_counters(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);
    double start = now_seconds();

    page_on_demand(&pair.b);
    transfer(&pair, IBV_WR_RDMA_WRITE);
    expect_counted(LONG_PAGES, 0, 0);
    SYS(madvise(pair.b.data, DATA_BYTES, MADV_DONTNEED));
    expect_counted(LONG_PAGES, LONG_PAGES, 0);

    in_case("only what is there");
    pair.b.data[PAGE_BYTES] = 1;
    MUST(PREFETCH(&pair.b, _NO_FAULT, DATA_BYTES));
    EXPECT_EQ(resident_pages(pair.b.data, DATA_PAGES), 1);
    expect_counted(LONG_PAGES, LONG_PAGES, 1);

    in_case("for writing");
    MUST(PREFETCH(&pair.b, _WRITE, LONG));
    transfer(&pair, IBV_WR_RDMA_WRITE);
    EXPECT(memcmp(pair.b.data, pair.a.data, LONG) == 0);
    expect_counted(LONG_PAGES, LONG_PAGES, MAX(LONG_PAGES, 2));

    in_case("for reading");
    MUST(PREFETCH(&pair.b, , DATA_BYTES));
    run(request(&pair.a, &pair.b, IBV_WR_RDMA_READ, DATA_BYTES));
    EXPECT(memcmp(pair.b.data, pair.a.data, DATA_BYTES) == 0);
    expect_counted(LONG_PAGES, LONG_PAGES, DATA_PAGES);

    in_case("in the background");
    SYS(madvise(pair.b.data, DATA_BYTES, MADV_DONTNEED));
    MUST(advise(&pair.b, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 0, DATA_BYTES));
    while (resident_pages(pair.b.data, DATA_PAGES) < DATA_PAGES) {
        keep_waiting(start, "the pages");
    }
}

static void bad_advice(void)
{
    End end = end_without_qp((Setup){ 0 });

    EXPECT_EQ(PREFETCH(&end, , SHORT), ENOENT);
    end.mr = region(&end, NEED(ibv_alloc_pd(adapter.context)), ON_DEMAND);
    EXPECT_EQ(PREFETCH(&end, , SHORT), EPERM);
    end.mr = region(&end, adapter.pd, IBV_ACCESS_ON_DEMAND);
    EXPECT_EQ(PREFETCH(&end, _WRITE, SHORT), EPERM);
    EXPECT_EQ(PREFETCH(&end, , DATA_BYTES + 1), EFAULT);
    EXPECT_EQ(advise(&end, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, DATA_BYTES + 1),
              EFAULT);
    EXPECT_EQ(advise(&end, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT + 1, 0, 1),
              EOPNOTSUPP);
    unmap(&end);
    EXPECT_EQ(PREFETCH(&end, , SHORT), EFAULT);
    EXPECT(!ibv_reg_mr(adapter.pd, NULL, SIZE_MAX,
                       ON_DEMAND | IBV_ACCESS_HUGETLB));
}

static void reregistration(void)
{
    Pair pair = connected_pair(IBV_QPT_RC);

    MUST(ibv_rereg_mr(pair.b.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
                      ON_DEMAND));
    map_at(pair.b.data, DATA_BYTES, PROT_READ | PROT_WRITE);
    transfer(&pair, IBV_WR_RDMA_WRITE);
    EXPECT(memcmp(pair.b.data, pair.a.data, LONG) == 0);

    in_case("pinned again");
    MUST(ibv_rereg_mr(pair.b.mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0,
                      FULL_ACCESS));
    map_at(pair.b.data, DATA_BYTES, PROT_READ | PROT_WRITE);
    transfer(&pair, IBV_WR_RDMA_WRITE);
    expect_zeros(pair.b.data, DATA_BYTES);
}

static int prefetch_byte(const struct ibv_mr *mr, size_t offset)
{
    struct ibv_sge sge = { (uintptr_t)mr->addr + offset, 1, mr->lkey };

    return ibv_advise_mr(adapter.pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
                         IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

/* Several regions mirror one sparse range, each with tables of its own. */
static void tables_are_limited(void)
{
    size_t allowed = sysconf(_SC_PHYS_PAGES) * PAGE_BYTES / 8 / TABLE_BYTES;
    uint8_t *memory = map_pages(TERABYTE, MAP_PRIVATE | MAP_NORESERVE);
    struct ibv_mr *mrs[6];
    size_t count = ARRAY_SIZE(mrs);
    size_t tables = 0;
    int error;

    SYS(madvise(memory, TERABYTE, MADV_NOHUGEPAGE));
    SYS(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MIB, MIB }));
    SYS(setuid(NOBODY));
    for (size_t i = 0; i < count; i++) {
        mrs[i] = NEED(ibv_reg_mr(adapter.pd, memory, TERABYTE, ON_DEMAND));
    }
    do {
        size_t region = tables % count;

        /* DMA debugging would print a stack for each page mapped twice. */
        error = prefetch_byte(mrs[region],
                              tables / count * TABLE_SPAN + region * 4 * KIB);
    } while (!error && ++tables <= allowed);
    EXPECT_EQ(error, ENOMEM);
    EXPECT(tables > allowed * 9 / 10);
    EXPECT(!ibv_reg_mr(adapter.pd, memory, TERABYTE, ON_DEMAND));

    in_case("freed tables count no more");
    MUST(ibv_dereg_mr(mrs[1]));
    MUST(prefetch_byte(mrs[0], TERABYTE - 1));
}

static void die_while_faulting(void)
{
    size_t size = 32 * MIB;
    uint8_t *memory = map_pages(2 * size, MAP_PRIVATE);
    struct ibv_mr *mr = implicit_region();
    struct ibv_sge sge = { (uintptr_t)memory, size, mr->lkey };
    double start;

    /* Else all are the zero page, and DMA debugging reports each of them. */
    memset(memory, 1, size);
    start = now_seconds();
    for (int i = 0; i < 4; i++) {
        Pair pair = connected_pair(IBV_QPT_RC);
        Request access = request(&pair.a, &pair.b, IBV_WR_RDMA_WRITE, SHORT);

        access.sge = sge;
        access.address = (uintptr_t)memory + size;
        access.rkey = mr->rkey;
        post(access);
    }
    while (!resident_pages(memory + size, 1)) {
        keep_waiting(start, "the first page");
    }
    for (int i = 0; i < 64; i++) {
        MUST(ibv_advise_mr(adapter.pd, IBV_ADVISE_MR_ADVICE_PREFETCH, 0, &sge,
                           1));
    }
    raise(SIGKILL);
}

static void killed_while_faulting(void)
{
    Pair pair = paged_pair(IBV_QPT_RC);

    EXPECT_EQ(reap(spawn(die_while_faulting)), SIGKILL);
    exchange(&pair.a, &pair.b);
}

const Scenario paging_scenarios[] = {
    { "follows-the-mapping", follows_the_mapping },
    { "copy-on-write", copy_on_write },
    { "sparse-terabyte", sparse_terabyte },
    { "unmapped", unmapped },
    { "read-only", read_only },
    { "outside-the-process", outside_the_process },
    { "unreliable", unreliable },
    { "prefetch-and-counters", prefetch_and_counters },
    { "bad-advice", bad_advice },
    { "reregistration", reregistration },
    { "tables-are-limited", tables_are_limited },
    { "killed-while-faulting", killed_while_faulting },
    { 0 },
};
