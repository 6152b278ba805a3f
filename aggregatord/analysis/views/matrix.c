/* matrix.c - point-to-point messages between bands of world ranks. A cell keeps its busiest
 * pair, which its sum would hide. */
#include "aggregatord/analysis/views/rows.h"

#include "aggregatord/analysis/figures/regions.h"
#include "aggregatord/analysis/views/bands.h"

#include <stdlib.h>

enum { MOST_BANDS = 64, UNLISTED = MOST_BANDS /* the column of receivers that are not known */ };

struct cell {
    uint64_t messages;
    uint64_t bytes;
    uint64_t max_bytes;
    uint32_t max_from;
    uint32_t max_to;
};

struct matrix {
    struct bands bands;
    uint32_t senders[MOST_BANDS]; /* the ranks of a band whose messages were counted */
    struct cell cells[MOST_BANDS][MOST_BANDS + 1];
};

/* Of equal pairs the lowest is kept, so that the order of the parts does not matter. */
static void add_pair(struct cell *cell, uint32_t from, uint32_t to, uint64_t messages,
                     uint64_t bytes)
{
    const bool is_first = cell->messages == 0 && cell->bytes == 0;
    const bool is_lower = from != cell->max_from ? from < cell->max_from : to < cell->max_to;
    if (is_first || bytes > cell->max_bytes || (bytes == cell->max_bytes && is_lower)) {
        cell->max_bytes = bytes;
        cell->max_from = from;
        cell->max_to = to;
    }
    cell->messages = count_sum(cell->messages, messages);
    cell->bytes = count_sum(cell->bytes, bytes);
}

static void add_placed(struct matrix *matrix, const struct figures *figures,
                       const struct placed_part *placed)
{
    const struct bands bands = matrix->bands;
    const Wire__Peers *table = placed_peers(placed, figures);
    for (size_t i = 0; i < table->n_member; i++) {
        const struct rank_figures *sender = placed_part_rank(placed, figures, table->member[i]);
        if (!sender)
            continue;
        const uint32_t to = (uint32_t)table->peer[i];
        const size_t column = table->peer[i] >= 0 && to < bands.items ? to / bands.width : UNLISTED;
        add_pair(&matrix->cells[sender->rank / bands.width][column], sender->rank, to,
                 table->messages[i], count_sum(0, table->bytes[i]));
    }
}

// clang-format off
#define IF_LISTED(value) (to != UNLISTED ? count(value) : json_null())
#define CELL_COLUMNS(X)                                                               \
    X("from_first", count(band_first(matrix->bands, from)), "Sender", UNIT_NUMBER),   \
    X("from_last", count(band_last(matrix->bands, from)), "Up to", UNIT_NUMBER,       \
      SHOW_IF_UNLIKE_PREVIOUS),                                                       \
    X("to_first", IF_LISTED(band_first(matrix->bands, to)), "Receiver", UNIT_NUMBER), \
    X("to_last", IF_LISTED(band_last(matrix->bands, to)), "Up to", UNIT_NUMBER,       \
      SHOW_IF_UNLIKE_PREVIOUS),                                                       \
    X("messages", count(cell->messages), "Messages", UNIT_COUNT),                     \
    X("bytes", count(cell->bytes), "Bytes", UNIT_BYTES),                              \
    X("max_bytes", IF_LISTED(cell->max_bytes), "Busiest pair", UNIT_BYTES),           \
    X("max_from", IF_LISTED(cell->max_from), "From", UNIT_NUMBER),                    \
    X("max_to", IF_LISTED(cell->max_to), "To", UNIT_NUMBER)

static json_t *band_json(const void *context, size_t band)
{
    const struct matrix *matrix = context;
    return OBJECT(
        {"first_rank", count(band_first(matrix->bands, band))},
        {"last_rank", count(band_last(matrix->bands, band))},
        {"ranks", count(matrix->senders[band])});
}
// clang-format on

static json_t *cells_json(const struct matrix *matrix)
{
    json_t *rows = json_array();
    for (size_t from = 0; from < matrix->bands.count; from++)
        for (size_t to = 0; to <= UNLISTED; to++) {
            const struct cell *cell = &matrix->cells[from][to];
            if (cell->messages || cell->bytes)
                rows = array_with(rows, OBJECT(CELL_COLUMNS(AS_FIELD)));
        }
    return rows;
}

static json_t *build_matrix(const struct analysis *analysis)
{
    const struct figures *figures = analysis->figures;
    struct matrix *matrix = calloc(1, sizeof *matrix);
    if (!matrix)
        return NULL;
    const size_t reach = (size_t)figures->ranks[figures->group.ranks - 1].rank + 1;
    matrix->bands = bands_of(reach > figures->world_size ? reach : figures->world_size, MOST_BANDS);
    for (size_t r = 0; r < figures->group.ranks; r++)
        if (window_has_opened(&figures->ranks[r]))
            matrix->senders[figures->ranks[r].rank / matrix->bands.width]++;
    for (size_t s = 0; s < figures->membership->placed_count; s++)
        add_placed(matrix, figures, &figures->membership->placed_parts[s]);
    json_t *keys = OBJECT({"matrix", cells_json(matrix)},
                          {"matrix_bands", array_of(matrix, matrix->bands.count, band_json)});
    free(matrix);
    return keys;
}

// clang-format off
const struct view matrix_view = {
    "matrix", "matrix matrix_bands", build_matrix, .in_page = true, .is_binned = true,
    .tables = VIEW_TABLES({
        "matrix", COLUMNS(CELL_COLUMNS(AS_COLUMN)),
        .text.caption = "Point-to-point messages between bands of world ranks"}),
};
// clang-format on
