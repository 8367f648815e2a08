/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Integrity regions: T10 protection information, checked and converted. */
#include "driver/driver.h"

#define DATA (3 * 4096)
#define TUPLE 8
#define MOST_TUPLES (DATA / 512 * TUPLE)
#define CAPACITY 5
#define RIGHTS \
    (HCA_ACCESS_LOCAL_WRITE | HCA_ACCESS_REMOTE_WRITE | HCA_ACCESS_REMOTE_READ)

typedef struct hca_integrity_domain Domain;

#define DOMAIN(kind, size, ...)            \
    ((Domain){ .guard = HCA_GUARD_##kind,  \
               .block_size = (size),       \
               .application_mask = 0xffff, \
               __VA_ARGS__ })
#define PLAIN ((Domain){ 0 })
#define TYPE_1 DOMAIN(CRC, 512, .flags = HCA_DOMAIN_COUNTS, .reference_tag = 7)

/* Data in one domain's form. */
typedef struct Image {
    uint8_t bytes[DATA + MOST_TUPLES];
    uint32_t length;
    uint8_t tuples[MOST_TUPLES]; /* those that are not among the bytes */
    uint32_t tuple_length;
} Image;

/* An integrity region at the end of a QP. */
typedef struct Protected {
    Qp *qp;
    Region *data;
    Region *tuples;
    struct hca_integrity_layout *layout;
    struct hca_extent *extents;
    struct hca_integrity_report *report;
    struct hca_wqe_integrity segment;
} Protected;

static uint16_t guard_of(const Domain *domain, const uint8_t *block)
{
    uint32_t sum = domain->seed;

    if (domain->guard == HCA_GUARD_IP_CHECKSUM) {
        for (unsigned i = 0; i < domain->block_size; i += 2) {
            sum += lduw_be_p(block + i);
            sum = (sum & 0xffff) + (sum >> 16);
        }
        return ~sum;
    }
    for (unsigned bit = 0; bit < domain->block_size * 8U; bit++) {
        bool carry = (sum >> 15 ^ block[bit / 8] >> (7 - bit % 8)) & 1;

        sum = sum << 1 ^ (carry ? 0x8bb7 : 0);
    }
    return sum;
}

static Image image_of(Domain domain, bool separate, uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    uint32_t size = domain.guard ? domain.block_size : DATA;
    Image image = { 0 };

    for (uint32_t number = 0; number < DATA / size; number++) {
        uint8_t *block = image.bytes + image.length;
        uint8_t *tuple =
            separate ? image.tuples + image.tuple_length : block + size;

        for (uint32_t i = 0; i < size; i++) {
            block[i] = g_rand_int(random);
        }
        image.length += size;
        if (domain.guard) {
            stw_be_p(tuple, guard_of(&domain, block));
            stw_be_p(tuple + 2, domain.application_tag);
            stl_be_p(tuple + 4,
                     domain.reference_tag +
                         (domain.flags & HCA_DOMAIN_COUNTS ? number : 0));
            *(separate ? &image.tuple_length : &image.length) += TUPLE;
        }
    }
    return image;
}

static struct hca_extent extent(Region *region, uint32_t from, uint32_t to)
{
    return (struct hca_extent){
        .address = vm_address(region->card->vm, region->data + from),
        .length = to - from,
    };
}

/* Its memory holds `image`, in extents that end inside blocks and tuples. */
static Protected prepare(Qp *qp, Domain memory, Domain wire, const Image *image)
{
    Vm *vm = qp->card->vm;
    Protected p = {
        .qp = qp,
        .data = region_prepare(qp->card, image->length, 0),
        .tuples = region_prepare(qp->card, MOST_TUPLES, 0),
        .layout = vm_alloc(vm, sizeof(*p.layout) + 2 * CAPACITY * 16, 16),
        .report = vm_alloc(vm, sizeof(*p.report), 8),
    };

    *p.layout = (struct hca_integrity_layout){
        .memory = memory,
        .wire = wire,
        .report = vm_address(vm, p.report),
        .data_extents = 3,
        .tuple_extents = image->tuple_length ? 2 : 0,
        .check_mask = 0xff,
    };
    p.extents = (struct hca_extent *)(p.layout + 1);
    p.extents[0] = extent(p.data, 0, 515);
    p.extents[1] = extent(p.data, 515, 516);
    p.extents[2] = extent(p.data, 516, image->length);
    p.extents[3] = extent(p.tuples, 0, 11);
    p.extents[4] = extent(p.tuples, 11, image->tuple_length);
    p.segment = (struct hca_wqe_integrity){
        .key = key_new_bare(qp->card, HCA_KEY_INTEGRITY, CAPACITY) + 1,
        .access = RIGHTS,
        .layout = vm_address(vm, p.layout),
    };
    region_write(p.data, 0, image->bytes, image->length);
    region_write(p.tuples, 0, image->tuples, image->tuple_length);
    return p;
}

static void activate(Protected *p)
{
    p->report->error = 0;
    post(p->qp, REGISTER_INTEGRITY, .integrity = p->segment);
    expect_done(p->qp, REGISTER_INTEGRITY);
}

static struct hca_wqe_remote at(const Protected *p, uint64_t offset)
{
    return (struct hca_wqe_remote){ .address = offset, .key = p->segment.key };
}

/* The peer reads all of it, in two requests that part inside a block. */
static void assert_sends(Pair *pair, Protected *p, const Image *wire)
{
    Region *to = region_new(pair->a->card, wire->length, ACCESS_ALL);

    post(pair->a, READ, .sge = { sge(to, 0, 777) }, .remote = at(p, 0));
    post(pair->a, READ, .sge = { sge(to, 777, wire->length - 777) },
         .remote = at(p, 777));
    expect_done(pair->a, READ);
    expect_done(pair->a, READ);
    assert_holds(to, 0, wire->bytes, wire->length);
}

/* Likewise; these part inside a tuple, if the blocks are short. */
static void assert_places(Pair *pair, Protected *p, const Image *wire,
                          const Image *memory)
{
    Region *from = region_new(pair->a->card, wire->length, 0);

    region_write(from, 0, wire->bytes, wire->length);
    post(pair->a, WRITE, .sge = { sge(from, 0, 1035) }, .remote = at(p, 0));
    post(pair->a, WRITE, .sge = { sge(from, 1035, wire->length - 1035) },
         .remote = at(p, 1035));
    expect_done(pair->a, WRITE);
    expect_done(pair->a, WRITE);
    assert_holds(p->data, 0, memory->bytes, memory->length);
    assert_holds(p->tuples, 0, memory->tuples, memory->tuple_length);
}

static void check_conversion(Pair *pair, Domain memory, bool separate,
                             Domain wire)
{
    Image stored = image_of(memory, separate, 1);
    Image sent = image_of(wire, false, 1);
    Protected p = prepare(pair->b, memory, wire, &stored);

    activate(&p);
    assert_sends(pair, &p, &sent);
    stored = image_of(memory, separate, 2);
    sent = image_of(wire, false, 2);
    assert_places(pair, &p, &sent, &stored);
    g_assert_cmpuint(p.report->error, ==, 0);
    assert_denied(pair, at(&p, sent.length), 1);
}

TEST(integrity, between_all_domains)
{
    const Domain domains[] = {
        PLAIN,
        TYPE_1,
        DOMAIN(CRC, 4096, .seed = 0xffff, .reference_tag = 99),
        DOMAIN(IP_CHECKSUM, 512, .application_tag = 0xabcd),
        DOMAIN(IP_CHECKSUM, 4096, .flags = HCA_DOMAIN_COUNTS,
               .reference_tag = UINT32_MAX),
    };
    Pair pair = pair_privileged();

    cites("integrity-registration");
    cites("integrity-conversion");
    for (unsigned memory = 0; memory < ARRAY_SIZE(domains); memory++) {
        for (unsigned wire = !memory; wire < ARRAY_SIZE(domains); wire++) {
            check_conversion(&pair, domains[memory], false, domains[wire]);
            check_conversion(&pair, domains[memory], true, domains[wire]);
        }
    }
}

/* The guest may have cleared what the first of two writes to a block brought.
 */
TEST(integrity, start_of_a_block_is_placed_once)
{
    const uint8_t cleared[100] = { 0 };
    Pair pair = pair_privileged();
    Image old = image_of(PLAIN, false, 1), plain = image_of(PLAIN, false, 2);
    Image sent = image_of(TYPE_1, false, 2);
    Protected p = prepare(pair.b, PLAIN, TYPE_1, &old);

    cites("dma-stores");
    activate(&p);
    region_write(pair.at_a, 0, sent.bytes, 520);
    post(pair.a, WRITE, .sge = { sge(pair.at_a, 0, 100) }, .remote = at(&p, 0));
    expect_done(pair.a, WRITE);
    assert_holds(p.data, 0, plain.bytes, 100);
    region_write(p.data, 0, cleared, 100);
    post(pair.a, WRITE, .sge = { sge(pair.at_a, 100, 420) },
         .remote = at(&p, 100));
    expect_done(pair.a, WRITE);
    assert_holds(p.data, 0, cleared, 100);
    assert_holds(p.data, 100, plain.bytes + 100, 412);
    g_assert_cmpuint(p.report->error, ==, 0);
}

TEST(integrity, as_a_local_key)
{
    Pair pair = pair_privileged();
    Image plain = image_of(PLAIN, false, 1), sent = image_of(TYPE_1, false, 1);
    Protected p = prepare(pair.a, PLAIN, TYPE_1, &plain);
    Region *far = region_new(pair.b->card, sent.length, ACCESS_ALL);
    struct hca_sge whole = { .length = sent.length, .key = p.segment.key };

    cites("integrity-conversion");
    activate(&p);
    post(pair.a, WRITE, .sge = { whole }, .remote = remote(far, 0));
    expect_done(pair.a, WRITE);
    assert_holds(far, 0, sent.bytes, sent.length);

    plain = image_of(PLAIN, false, 2);
    sent = image_of(TYPE_1, false, 2);
    region_write(far, 0, sent.bytes, sent.length);
    post(pair.a, READ, .sge = { whole }, .remote = remote(far, 0));
    expect_done(pair.a, READ);
    assert_holds(p.data, 0, plain.bytes, plain.length);
    g_assert_cmpuint(p.report->error, ==, 0);

    post(pair.a, INVALIDATE, .invalidate_key = p.segment.key);
    expect_done(pair.a, INVALIDATE);
    post(pair.a, WRITE, .sge = { whole }, .remote = remote(far, 0));
    expect_send_error(pair.a, LOCAL_PROTECTION);
}

static void assert_reported(const Protected *p, uint8_t error, unsigned block,
                            uint32_t carried, uint32_t computed)
{
    g_assert_cmpuint(p->report->error, ==, error);
    g_assert_cmpuint(p->report->offset, ==, block * 520UL);
    g_assert_cmphex(p->report->carried, ==, carried);
    g_assert_cmphex(p->report->computed, ==, computed);
}

/* Flips the lowest bit of a field in two tuples, of which the first counts. */
static void check_error(Pair *pair, unsigned field_end, uint8_t error)
{
    Image stored = image_of(TYPE_1, true, 1), sent = image_of(TYPE_1, false, 1);
    const uint8_t *end = stored.tuples + 5 * TUPLE + field_end;
    uint32_t right =
        field_end == TUPLE ? ldl_be_p(end - 4) : lduw_be_p(end - 2);
    Protected p;

    for (unsigned block = 5; block < 7; block++) {
        stored.tuples[block * TUPLE + field_end - 1] ^= 1;
        sent.bytes[block * 520 + 512 + field_end - 1] ^= 1;
    }
    p = prepare(pair->b, TYPE_1, TYPE_1, &stored);
    activate(&p);
    assert_sends(pair, &p, &sent);
    assert_reported(&p, error, 5, right ^ 1, right);

    activate(&p);
    assert_places(pair, &p, &sent, &stored);
    assert_reported(&p, error, 5, right ^ 1, right);

    p.layout->check_mask = ~(1 << (TUPLE - field_end));
    activate(&p);
    assert_sends(pair, &p, &sent);
    g_assert_cmpuint(p.report->error, ==, 0);
}

TEST(integrity, errors_are_reported_and_passed_on)
{
    Pair pair = pair_privileged();

    cites("integrity-check");
    cites("integrity-report");
    check_error(&pair, 2, HCA_BAD_GUARD);
    check_error(&pair, 4, HCA_BAD_APPLICATION_TAG);
    check_error(&pair, 8, HCA_BAD_REFERENCE_TAG);
}

TEST(integrity, escaped_blocks_are_not_checked)
{
    Pair pair = pair_privileged();
    Image stored = image_of(TYPE_1, true, 1), plain = image_of(PLAIN, false, 1);
    Protected p;

    cites("integrity-check");
    memset(stored.tuples + TUPLE, 0xff, 4);
    p = prepare(pair.b, TYPE_1, PLAIN, &stored);
    p.layout->memory.flags |= HCA_DOMAIN_APPLICATION_ESCAPE;
    activate(&p);
    assert_sends(&pair, &p, &plain);
    g_assert_cmpuint(p.report->error, ==, 0);

    p.layout->memory.flags |= HCA_DOMAIN_REFERENCE_ESCAPE;
    activate(&p);
    assert_sends(&pair, &p, &plain);
    g_assert_cmpuint(p.report->error, ==, HCA_BAD_GUARD);
}

TEST(integrity, accesses_that_fail)
{
    Pair pair = pair_privileged();
    Image stored = image_of(TYPE_1, true, 1);
    Protected p;

    cites("integrity-order");
    stored.tuples[0] ^= 1;
    p = prepare(pair.b, TYPE_1, TYPE_1, &stored);
    activate(&p);
    assert_denied(&pair, at(&p, 1), 10);

    cites("integrity-report");
    p.layout->report = NOWHERE;
    activate(&p);
    post(pair.a, READ, .sge = { sge(pair.at_a, 0, 10) }, .remote = at(&p, 0));
    pair_expect_denied(&pair);

    p.extents[0].address = NOWHERE;
    activate(&p);
    assert_denied(&pair, at(&p, 0), 10);
}

static void spoil(Protected *p, unsigned how)
{
    struct hca_integrity_layout *layout = p->layout;

    switch (how) {
    case 0:
        layout->memory = layout->wire = PLAIN;
        break;
    case 1:
        layout->wire.block_size = 1024;
        break;
    case 2:
        layout->wire.guard = HCA_GUARD_IP_CHECKSUM + 1;
        break;
    case 3:
        layout->memory.flags = 0x80;
        break;
    case 4:
        p->extents[2].length--;
        break;
    case 5:
        p->extents[4].length--;
        break;
    case 6:
        p->extents[0].length += p->extents[1].length--;
        break;
    case 7:
        p->extents[2].address = UINT64_MAX;
        break;
    case 8:
        p->extents[CAPACITY] = p->extents[0];
        layout->tuple_extents++;
        break;
    case 9:
        layout->data_extents = UINT16_MAX;
        break;
    case 10:
        p->extents[2].length += 1U << 30;
        break;
    case 11:
        p->segment.layout = NOWHERE;
        break;
    case 12:
        p->segment.access |= HCA_ACCESS_REMOTE_ATOMIC;
        break;
    default:
        p->segment.key = key_new_bare(p->qp->card, HCA_KEY_FAST, CAPACITY);
    }
}

TEST(integrity, refused)
{
    Pair pair = pair_privileged();
    Pair plain = pair_looped(pair.a->card, HCA_QP_RC);
    Image stored = image_of(TYPE_1, true, 1);
    Card *card = pair.a->card;
    Protected p;
    uint32_t key;

    cites("integrity-registration");
    for (unsigned how = 0; how <= 13; how++) {
        p = prepare(pair.a, TYPE_1, TYPE_1, &stored);
        spoil(&p, how);
        post(pair.a, REGISTER_INTEGRITY, .integrity = p.segment);
        pair_expect_failure(&pair, HCA_CQE_KEY_OPERATION);
    }
    p = prepare(plain.a, TYPE_1, TYPE_1, &stored);
    post(plain.a, REGISTER_INTEGRITY, .integrity = p.segment);
    expect_send_error(plain.a, LOCAL_OPERATION);

    assert_status(key_create_bare(card, HCA_KEY_INTEGRITY, 0, &key),
                  BAD_PARAMETER);
    assert_status(key_create_bare(card, HCA_KEY_INTEGRITY,
                                  HCA_INTEGRITY_EXTENTS + 1, &key),
                  BAD_PARAMETER);
}
