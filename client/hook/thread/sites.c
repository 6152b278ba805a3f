#include "client/hook/thread/sites.h"

#include "client/hook/segment/names.h"
#include "client/preload/loaded.h"
#include "client/preload/loader_lock.h"

void sites_follow_unloads(struct sites *sites)
{
    LOADER_LOCK(is_held);
    if (!is_held)
        return;
    const uint64_t unloads = loaded_counts().unloads;
    const bool is_stale = unloads != sites->unloads || sites->lacks_places;
    for (size_t i = 0; is_stale && i < SITES_SLOTS; i++) {
        if (sites->slots[i].key)
            sites->slots[i].key = 0;
    }
    sites->unloads = unloads;
    sites->lacks_places = false;
}

/* In a full neighbourhood the first makes way. */
static struct site *free_slot(struct site *home)
{
    for (struct site *site = home; site < home + SITES_NEIGHBOURHOOD; site++) {
        if (!site->key)
            return site;
    }
    return home;
}

COLD struct site *sites_learn(struct sites *sites, const void *caller, enum function_id function)
{
    LOADER_LOCK(is_held);
    sites_follow_unloads(sites);
    sites->lacks_places |= !is_held;
    struct site *site = free_slot(sites_home(sites, caller));
    site->key = sites_key(caller, function);
    site->place = names_locate(caller);
    site->place.function = (uint16_t)function;
    site->tag = SITE_NO_ROW;
    site->size_bit = 0;
    return site;
}

/* If the slot has gone to another site meanwhile, that one has the luck. */
static void locate_if_earned(struct sites *sites, struct thread_rows *rows)
{
    struct site *site = &sites->slots[sites->rowless];
    if (!rows_has_earned(&rows->rowless_module, rows->block->activity.totals.ticks) || !site->key)
        return;
    const uint16_t function = site->place.function;
    site->place = names_locate_costly(sites_caller(site->key));
    site->place.function = function;
}

void sites_choose_row(struct sites *sites, struct site *site, struct thread_rows *rows,
                      uint32_t tag)
{
    const uint16_t slot = (uint16_t)(site - sites->slots);
    if (!sites->is_listed[slot])
        sites->listed[sites->listed_count++] = slot;
    sites->is_listed[slot] = true;
    const bool may_earn = UNLIKELY(!site->place.module) && names_modules_must_earn();
    if (may_earn)
        locate_if_earned(sites, rows);
    const struct segment_call_key key = {
        .site = site->place, .communicator = (uint16_t)tag, .size = (uint8_t)(tag >> 16)};
    site->row = rows_call_row(rows, key, rows->regions);
    if (may_earn && !site->place.module) {
        SEGMENT_SET(rows->block->activity.lacks_keys, true);
        rows_note_rowless(&rows->rowless_module, &site->row->ticks);
        sites->rowless = slot;
    }
    const bool kept = rows_row_may_be_kept(rows, &site->row->ticks);
    site->tag = kept ? tag : SITE_NO_ROW;
    site->size_bit = kept ? sites_size_bit(key.size) : 0;
}

void sites_forget_rows(struct sites *sites)
{
    while (sites->listed_count > 0) {
        const uint16_t slot = sites->listed[--sites->listed_count];
        sites->slots[slot].tag = SITE_NO_ROW;
        sites->slots[slot].size_bit = 0;
        sites->is_listed[slot] = false;
    }
}
