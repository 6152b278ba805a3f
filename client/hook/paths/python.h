/* python.h - the calling thread's frames in CPython 3.9 to 3.14, without the interpreter's lock. */
#pragma once

#include "client/preload/elf.h"
#include "proto/segment_paths.h"

enum { PYTHON_PAGES = 256 };

struct python {
    const struct python_layout *layout;
    const void *code_type;
    const void *(*thread_state)(void);
    uintptr_t readable[PYTHON_PAGES]; /* pages that the interpreter has lately pointed to */
};

struct python_frame {
    uint64_t identity; /* not 0; the same for as long as its code object lives */
    const char *code;
    int32_t offset; /* of its instruction, in bytes */
};

/* False, with nothing changed, unless the module is an interpreter whose layout is known. */
bool python_open(struct python *python, const struct elf_module *module);

/* Whether this thread is in a script. A program may have the interpreter linked into it. */
bool python_is_running(struct python *python);

/* Is given each frame, innermost first. True stops the walk. */
typedef bool (*python_visitor)(const struct python_frame *frame, void *context);

/* Returns whether it came to the outermost frame. */
bool python_walk(struct python *python, python_visitor visit, void *context);

/* These two, during the walk. */
uint32_t python_line(const struct python *python, const struct python_frame *frame);
struct segment_routine python_routine(const struct python *python,
                                      const struct python_frame *frame);
