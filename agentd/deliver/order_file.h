/* order_file.h - the order for a window of trace that aggctl leaves in a results folder. */
#pragma once

#include <wire.pb-c.h>

/* This user's order, to be freed with wire__trace_order__free_unpacked; NULL if there is none, or
 * if anyone else could have written it. */
Wire__TraceOrder *order_file_read(const char *folder);
