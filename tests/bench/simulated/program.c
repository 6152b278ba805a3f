#include "tests/bench/simulated/program.h"

#include "proto/function.h"
#include "proto/limits.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_STAGES = 16 };

static const struct pattern {
    const char *name;
    uint32_t reach; /* in how many dimensions at once a neighbour may lie apart */
    bool repeats;
    uint32_t step_phases;
    struct phase step[2];
} patterns[] = {
    {"allreduce", 0, true, 1, {{WORLD, .work = 1}}},
    {"halo6", 1, true, 2, {{HALO, .work = 0.8}, {WORLD, .work = 0.2}}},
    {"halo26", 3, true, 2, {{HALO, .work = 0.8}, {WORLD, .work = 0.2}}},
    {"grid", 0, true, 2, {{ROW, .work = 0.5}, {COLUMN, .work = 0.5}}},
    {"pipeline", 0, true, 2, {{EVEN_SHIFT, .work = 1}, {ODD_SHIFT, .work = 0}}},
    {"bare_halo", 1, false, 1, {{HALO, .work = 1}}},
};

/* The largest divisor whose power does not exceed `most`. */
static uint32_t divisor_of(uint32_t number, uint32_t power, uint32_t most)
{
    uint32_t best = 1;
    for (uint32_t d = 2; d * (power > 1 ? d : 1) * (power > 2 ? d : 1) <= most; d++)
        best = number % d ? best : d;
    return best;
}

static void find_neighbours(struct program *program, uint32_t reach)
{
    const uint32_t depth = divisor_of(program->ranks, 3, program->ranks);
    const uint32_t plane = program->ranks / depth, width = divisor_of(plane, 2, plane);
    for (uint32_t rank = 0; rank < program->ranks; rank++)
        for (uint32_t way = 0; way < 27; way++) {
            const uint32_t x = rank % width + way % 3 - 1;
            const uint32_t y = rank % plane / width + way / 3 % 3 - 1;
            const uint32_t z = rank / plane + way / 9 - 1;
            const int apart = (way % 3 != 1) + (way / 3 % 3 != 1) + (way / 9 != 1);
            struct peers *peers = &program->neighbours[rank];
            if (apart && apart <= (int)reach && x < width && y < plane / width && z < depth)
                peers->ranks[peers->count++] = z * plane + y * width + x;
        }
}

static void list_phases(struct program *program, const struct pattern *pattern)
{
    struct phase *phases = program->phases;
    program->step_phases = pattern->step_phases;
    while (program->phase_count < program->settings.cycle_steps * pattern->step_phases) {
        phases[program->phase_count] = pattern->step[program->phase_count % pattern->step_phases];
        program->phase_count++;
    }
    if (pattern->repeats && phases[program->phase_count - 1].call != WORLD)
        phases[program->phase_count++].call = WORLD;
    for (uint32_t p = 0; p < program->phase_count; p++) {
        memcpy(phases[p + 1].before, phases[p].before, sizeof phases->before);
        phases[p + 1].before[phases[p].call]++;
    }
}

int program_lay_out(struct program *program, struct error *err)
{
    const struct settings *settings = &program->settings;
    const struct pattern *pattern = patterns, *end = patterns + sizeof patterns / sizeof *patterns;
    while (pattern < end && strcmp(pattern->name, settings->pattern) != 0)
        pattern++;
    if (pattern == end)
        return error_set(err, "there is no pattern '%s'", settings->pattern);
    if (!pattern->repeats && settings->cycles > 2)
        return error_set(err, "with no collective, a run has 2 cycles at most");
    program->ranks = (uint32_t)settings->ranks;
    program->row_ranks = divisor_of(program->ranks, 2, program->ranks);
    program->stage_ranks = program->ranks / divisor_of(program->ranks, 1, MOST_STAGES);
    program->phases = calloc(2 * settings->cycle_steps + 2, sizeof *program->phases);
    program->neighbours = calloc(program->ranks, sizeof *program->neighbours);
    if (!program->phases || !program->neighbours)
        return error_set(err, "out of memory");
    list_phases(program, pattern);
    find_neighbours(program, pattern->reach);
    return 0;
}

void program_clear(struct program *program)
{
    free(program->phases);
    free(program->neighbours);
}

uint64_t program_calls_before(const struct program *program, uint64_t phase, enum call call)
{
    return phase / program->phase_count * program->phases[program->phase_count].before[call] +
           program->phases[phase % program->phase_count].before[call];
}

static bool sends(const struct program *program, uint32_t rank, enum call shift)
{
    return rank / program->stage_ranks % 2 == (shift == ODD_SHIFT);
}

const struct peers *program_peers(const struct program *program, uint32_t rank, enum call call,
                                  struct peers *spare)
{
    if (call == HALO)
        return &program->neighbours[rank];
    spare->ranks[0] =
        sends(program, rank, call) ? rank + program->stage_ranks : rank - program->stage_ranks;
    spare->count = spare->ranks[0] < program->ranks;
    return spare;
}

struct members program_members(const struct program *program, uint32_t rank, enum call call)
{
    const uint32_t width = program->row_ranks;
    return call == ROW      ? (struct members){rank - rank % width, 1, width}
           : call == COLUMN ? (struct members){rank % width, width, program->ranks / width}
                            : (struct members){0, 1, program->ranks};
}

uint32_t program_function(const struct program *program, uint32_t rank, enum call call)
{
    if (call_is_collective(call))
        return FUNCTION_Allreduce;
    if (call == HALO)
        return FUNCTION_Waitall;
    return sends(program, rank, call) ? FUNCTION_Ssend : FUNCTION_Recv;
}

uint64_t program_bytes(const struct program *program, enum call call)
{
    return call == WORLD ? REDUCED_BYTES : program->settings.bytes;
}

bool program_has_handshake(const struct program *program, enum call call)
{
    return call != HALO || program->settings.bytes >= 1 << LIMIT_SMALL_SIZE_CLASS;
}
