/* Random programs on random splits, beside the same calls on one device. $KILN_SEEDS=first-last runs others.
 */
#include "mpi/ranks.h"

#include "mpi/world.h"

enum { FIELDS = 3, CALLS = 24 };

static uint32_t drawn;

static int draw(int count) { return (int)(scrambled(drawn++) % (uint32_t)count); }

static kiln_boundary any_boundary(void) {
    const kiln_boundary all[] = {KILN_CLAMP, KILN_MIRROR, KILN_WRAP, KILN_FILL(5),
                                 KILN_OUTSIDE("uint32_t (int i, int j) { return 31 * i + j; }")};
    return all[draw(5)];
}

static void use_any_split(kiln_mpi *world) {
    int64_t shares[4];
    for (int rank = 0; rank < 4; rank++)
        shares[rank] = draw(3) ? draw(20) : 0;
    shares[draw(kiln_mpi_ranks(world))]++;
    kiln_mpi_set_shares(world, (size_t)kiln_mpi_ranks(world), shares);
}

static void run_program(kiln_mpi *world) {
    const char *const stencils[] = {
        "uint32_t (const uint32_t a[3][3], uint32_t b) { return a[0][0] + 3 * a[2][1] + 5 * b; }",
        "uint32_t (const uint32_t a[5][1], const uint32_t b[3][3]) { return a[0][0] + 3 * a[4][0] + 7 * "
        "b[2][2]; }",
        "uint32_t (const uint32_t a[3][3], uint32_t b) { return a[b % 3][1] + b; }"};
    kiln_shape shape = KILN_SHAPE(1 + draw(draw(2) ? 6 : 70), 3);
    kiln_array *plain[FIELDS];
    kiln_mpi_array *split[FIELDS];
    use_any_split(world);
    kiln_mpi_set_halo_steps(world, draw(6));
    world->small_bytes = draw(2) ? 16 : 1 << 20;
    for (int i = 0; i < FIELDS; i++)
        split[i] = kiln_mpi_split(world, plain[i] = kiln_map("+", scrambled_array(world->dev, shape), i));
    for (int call = 0; call < CALLS; call++) {
        int to = draw(FIELDS), a = draw(FIELDS), b = draw(FIELDS), kind = draw(16), axis = draw(2);
        kiln_boundary first = any_boundary(), second = any_boundary();
        if (kind < 9) {
            kiln_set(&plain[to],
                     kiln_stencil(stencils[kind % 3], first, plain[a], KILN_BOUNDED(plain[b], second)));
            kiln_mpi_set(&split[to], kiln_mpi_stencil(stencils[kind % 3], first, split[a],
                                                      KILN_MPI_BOUNDED(split[b], second)));
        } else if (kind < 12) {
            kiln_set(&plain[to], kiln_map("+", plain[a], plain[b]));
            kiln_mpi_set(&split[to], kiln_mpi_map("+", split[a], split[b]));
        } else if (kind == 12) {
            kiln_set(&plain[to], kiln_map("^", plain[a], kiln_fold("+", 1, plain[b], 0)));
            kiln_mpi_set(&split[to], kiln_mpi_map("^", split[a], kiln_mpi_fold("+", 1, split[b], 0)));
        } else if (kind == 13) {
            kiln_set(&plain[to], kiln_scan("+", 1, plain[a], axis, KILN_REVERSE));
            kiln_mpi_set(&split[to], kiln_mpi_scan("+", 1, split[a], axis, KILN_REVERSE));
        } else if (kind == 14) {
            use_any_split(world);
            kiln_mpi_set(&split[to], kiln_mpi_balance(split[to]));
        } else {
            assert_same(split[a], plain[a]);
        }
        assert_ok(kiln_eval(plain[to])); /* few kernels, so few compiles */
    }
    for (int i = 0; i < FIELDS; i++)
        assert_same(split[i], plain[i]);
}

static void random_programs_match(void **state) {
    char *rest = getenv("KILN_SEEDS");
    long first = rest ? strtol(rest, &rest, 10) : 1,
         last = rest && *rest ? strtol(rest + 1, NULL, 10) : first;
    for (long seed = first; seed <= last; seed++) {
        print_message("seed %ld\n", seed);
        drawn = (uint32_t)seed << 12;
        kiln_mpi_scope *scope = kiln_mpi_scope_begin(*state);
        run_program(*state);
        kiln_mpi_scope_end(scope);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_programs_match)};
    return RUN_ON_RANKS(tests);
}
