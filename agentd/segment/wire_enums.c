/* wire_enums.c - the agent copies these enums of the segment to the wire as they are, so the build
 * fails unless each has the same values as its twin in wire.proto, and no others. */
#include "proto/segment.h"

#include <limits.h>
#include <wire.pb-c.h>

/* A switch that lacks a value is the only way in which C counts an enum's values. */
#pragma GCC diagnostic error "-Wswitch-enum"

#define EQUAL(ours, theirs) _Static_assert((int)(ours) == (int)(theirs), #ours " is not " #theirs);
#define OUR_CASE(ours, theirs) case ours:
#define THEIR_CASE(ours, theirs) case theirs:

/* protobuf-c ends each enum with INT_MAX. */
// clang-format off
#define SAME_ENUMS(our_tag, their_type, PAIRS)                                           \
    PAIRS(EQUAL)                                                                         \
    __attribute__((unused)) static void our_tag(enum our_tag ours, their_type theirs)    \
    {                                                                                    \
        switch (ours) { PAIRS(OUR_CASE) break; }                                         \
        switch (theirs) { PAIRS(THEIR_CASE) case INT_MAX: break; }                       \
    }
// clang-format on

#define CAPS(X)                              \
    X(SEGMENT_CAP_NONE, WIRE__CAP__CAP_NONE) \
    X(SEGMENT_CAP_TIME, WIRE__CAP__CAP_TIME) \
    X(SEGMENT_CAP_BYTES, WIRE__CAP__CAP_BYTES)
SAME_ENUMS(segment_cap, Wire__Cap, CAPS)

#define AWAITED(X)                                                    \
    X(SEGMENT_AWAITS_UNKNOWN, WIRE__AWAITED__AWAITED_UNKNOWN)         \
    X(SEGMENT_AWAITS_SOURCE, WIRE__AWAITED__AWAITED_SOURCE)           \
    X(SEGMENT_AWAITS_DESTINATION, WIRE__AWAITED__AWAITED_DESTINATION) \
    X(SEGMENT_AWAITS_ANY_SOURCE, WIRE__AWAITED__AWAITED_ANY_SOURCE)   \
    X(SEGMENT_AWAITS_SEVERAL, WIRE__AWAITED__AWAITED_SEVERAL)
SAME_ENUMS(segment_awaited, Wire__Awaited, AWAITED)

#define GAPS(X)                                                         \
    X(SEGMENT_GAP_NONE, WIRE__OPENMP_GAP__GAP_NONE)                     \
    X(SEGMENT_GAP_OTHER_TOOL, WIRE__OPENMP_GAP__GAP_OTHER_TOOL)         \
    X(SEGMENT_GAP_TOOLS_DISABLED, WIRE__OPENMP_GAP__GAP_TOOLS_DISABLED) \
    X(SEGMENT_GAP_SEVERAL_TEAMS, WIRE__OPENMP_GAP__GAP_SEVERAL_TEAMS)   \
    X(SEGMENT_GAP_MANY_TASKS, WIRE__OPENMP_GAP__GAP_MANY_TASKS)
SAME_ENUMS(segment_openmp_gap, Wire__OpenmpGap, GAPS)

#define HARDWARE(X)                                                             \
    X(SEGMENT_HARDWARE_UNKNOWN, WIRE__HARDWARE__HARDWARE_UNKNOWN)               \
    X(SEGMENT_HARDWARE_COUNTING, WIRE__HARDWARE__HARDWARE_COUNTING)             \
    X(SEGMENT_HARDWARE_NOT_YET, WIRE__HARDWARE__HARDWARE_NOT_YET)               \
    X(SEGMENT_HARDWARE_TURNED_OFF, WIRE__HARDWARE__HARDWARE_TURNED_OFF)         \
    X(SEGMENT_HARDWARE_OTHER_TOOL, WIRE__HARDWARE__HARDWARE_OTHER_TOOL)         \
    X(SEGMENT_HARDWARE_SECCOMP, WIRE__HARDWARE__HARDWARE_SECCOMP)               \
    X(SEGMENT_HARDWARE_FORBIDDEN, WIRE__HARDWARE__HARDWARE_FORBIDDEN)           \
    X(SEGMENT_HARDWARE_NO_PMU, WIRE__HARDWARE__HARDWARE_NO_PMU)                 \
    X(SEGMENT_HARDWARE_NO_DESCRIPTORS, WIRE__HARDWARE__HARDWARE_NO_DESCRIPTORS) \
    X(SEGMENT_HARDWARE_CLOSED, WIRE__HARDWARE__HARDWARE_CLOSED)                 \
    X(SEGMENT_HARDWARE_FAILED, WIRE__HARDWARE__HARDWARE_FAILED)
SAME_ENUMS(segment_hardware, Wire__Hardware, HARDWARE)

#define ACCELERATORS(X)                                            \
    X(SEGMENT_NO_ACCELERATOR, WIRE__ACCELERATOR__ACCELERATOR_NONE) \
    X(SEGMENT_CUDA, WIRE__ACCELERATOR__ACCELERATOR_CUDA)           \
    X(SEGMENT_HIP, WIRE__ACCELERATOR__ACCELERATOR_HIP)             \
    X(SEGMENT_NCCL, WIRE__ACCELERATOR__ACCELERATOR_NCCL)           \
    X(SEGMENT_RCCL, WIRE__ACCELERATOR__ACCELERATOR_RCCL)
SAME_ENUMS(segment_accelerator, Wire__Accelerator, ACCELERATORS)

#define SAMPLING_STATES(X)                                                    \
    X(SAMPLING_NOT_ASKED, WIRE__SAMPLING_STATE__SAMPLING_NOT_ASKED)           \
    X(SAMPLING_ON, WIRE__SAMPLING_STATE__SAMPLING_ON)                         \
    X(SAMPLING_SOME_THREADS, WIRE__SAMPLING_STATE__SAMPLING_SOME_THREADS)     \
    X(SAMPLING_FORBIDDEN, WIRE__SAMPLING_STATE__SAMPLING_FORBIDDEN)           \
    X(SAMPLING_SECCOMP, WIRE__SAMPLING_STATE__SAMPLING_SECCOMP)               \
    X(SAMPLING_UNSUPPORTED, WIRE__SAMPLING_STATE__SAMPLING_UNSUPPORTED)       \
    X(SAMPLING_NO_DESCRIPTORS, WIRE__SAMPLING_STATE__SAMPLING_NO_DESCRIPTORS) \
    X(SAMPLING_NO_MEMORY, WIRE__SAMPLING_STATE__SAMPLING_NO_MEMORY)           \
    X(SAMPLING_NO_VIEW, WIRE__SAMPLING_STATE__SAMPLING_NO_VIEW)               \
    X(SAMPLING_FAILED, WIRE__SAMPLING_STATE__SAMPLING_FAILED)
SAME_ENUMS(segment_sampling_state, Wire__SamplingState, SAMPLING_STATES)
