/* overhead.h - measure what the hook adds to a call on this machine. */
#pragma once

#include "client/hook/rank.h"

/* Once the library and the clock are known, and before any thread has a recorder. */
struct call_costs overhead_calibrate(bool traced);
