/* python.c - mpi4py gives up the interpreter's lock around a call, so no function that needs the
 * lock may be used. But only this thread changes its frames, and they keep their code objects and
 * names alive. An interpreter must have both the version and the size of code objects of a layout,
 * which rules out builds without the lock. Frames and code objects are checked before they are
 * first read, in case the layout is not what it seems. */
#include "client/hook/paths/python.h"

#include "client/hook/paths/python_lines.h"
#include "client/hook/stack/walk.h"
#include "client/preload/loaded.h"

#include <string.h>

/* Offsets in bytes. A field that a version lacks has NONE. */
struct python_layout {
    const char *version;
    uint8_t code_bytes;    /* the type's basic size; from 3.11 the instructions follow */
    uint8_t thread_frame;  /* in the thread's state: its frame, or its C frame */
    uint8_t c_frame_frame; /* in that */
    uint8_t frame_caller;
    uint8_t frame_code;
    uint8_t frame_position;
    uint8_t position_bytes; /* of a position's unit, or NONE if it is a pointer */
    uint8_t frame_owner;
    uint8_t code_file;
    uint8_t code_name; /* qualified, from 3.11 */
    uint8_t code_first_line;
    uint8_t code_lines;
    uint8_t ascii_text;
    uint8_t compact_text;
    uint32_t (*line_at)(struct python_lines lines, int32_t offset);
};

enum { NONE = UINT8_MAX };
enum { FRAMES_MOST = 2 * PATH_DEPTH_MOST }; /* with a shim before each */

static const struct python_layout layouts[] = {
    {"3.9.", 176, 24, NONE, 24, 32, 104, 1, NONE, 104, 112, 40, 120, 48, 72, python_line_3_9},
    {"3.10.", 176, 24, NONE, 24, 32, 96, 2, NONE, 104, 112, 40, 120, 48, 72, python_line_3_10},
    {"3.11.", 184, 56, 8, 48, 32, 56, NONE, NONE, 112, 128, 72, 136, 48, 72, python_line_3_11},
    {"3.12.", 192, 56, 0, 8, 0, 56, NONE, 70, 112, 128, 68, 136, 40, 56, python_line_3_11},
    {"3.13.", 200, 72, NONE, 8, 0, 56, NONE, 70, 112, 128, 68, 136, 40, 56, python_line_3_11},
    {"3.14.", 208, 72, NONE, 8, 0, 56, NONE, 74, 112, 128, 68, 136, 40, 56, python_line_3_11},
};

/* These are the same in all. */
enum {
    OBJECT_TYPE = 8,
    TYPE_BASIC_SIZE = 32,
    BYTES_LENGTH = 16,
    BYTES_DATA = 32,
    TEXT_LENGTH = 16,
    TEXT_STATE = 32,
    TEXT_IS_COMPACT = 1 << 5,
    TEXT_IS_ASCII = 1 << 6,
    FIRST_SHIM_OWNER = 3, /* of a frame that the interpreter puts between C and a script */
    REFERENCE_TAGS = 3,
};

static uintptr_t word_at(const void *object, size_t offset)
{
    uintptr_t word;
    memcpy(&word, (const char *)object + offset, sizeof word);
    return word;
}

static const void *pointer_at(const void *object, size_t offset)
{
    return (const void *)word_at(object, offset);
}

bool python_open(struct python *python, const struct elf_module *module)
{
    const char *(*const version_of)(void) = loaded_symbol(module, "Py_GetVersion");
    const void *code_type = loaded_symbol(module, "PyCode_Type");
    void *thread_state = loaded_symbol(module, "PyGILState_GetThisThreadState");
    if (!version_of || !code_type || !thread_state)
        return false;
    const char *version = version_of();
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (strncmp(version, layouts[i].version, strlen(layouts[i].version)) == 0 &&
            word_at(code_type, TYPE_BASIC_SIZE) == layouts[i].code_bytes) {
            python->layout = &layouts[i];
            python->code_type = code_type;
            python->thread_state = thread_state;
            return true;
        }
    return false;
}

/* Python keeps a byte of a file's name that is not UTF-8 as a lone surrogate. */
static size_t encode(uint32_t point, char out[4])
{
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff)) {
        out[0] = (char)point;
        return 1;
    }
    const size_t bytes = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
    for (size_t i = bytes; --i > 0; point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3f));
    out[0] = (char)(0xf00 >> bytes | point);
    return bytes;
}

/* As UTF-8. A text that is too long keeps its end, where the name of a file or a method is. */
static void copy_text(const struct python_layout *layout, const uint8_t *text, char *out,
                      size_t size)
{
    const uint8_t state = text[TEXT_STATE], width = state >> 2 & 7;
    const uint8_t *data =
        text + (state & TEXT_IS_ASCII ? layout->ascii_text : layout->compact_text);
    char *start = out + size - 1;
    *start = '\0';
    for (size_t i = state & TEXT_IS_COMPACT && width <= 4 ? word_at(text, TEXT_LENGTH) : 0;
         i-- > 0;) {
        uint32_t point = 0;
        for (size_t k = 0; k < width; k++)
            point |= (uint32_t)data[i * width + k] << 8 * k;
        char encoded[4];
        const size_t bytes = encode(point, encoded);
        if (bytes > (size_t)(start - out))
            break;
        for (size_t k = bytes; k-- > 0;)
            *--start = encoded[k];
    }
    memmove(out, start, (size_t)(out + size - start));
}

static int32_t offset_of(const struct python_layout *layout, const void *frame, const void *code)
{
    const uintptr_t position = word_at(frame, layout->frame_position);
    return layout->position_bytes == NONE
               ? (int32_t)(position - (uintptr_t)code - layout->code_bytes)
               : (int32_t)position * layout->position_bytes;
}

uint32_t python_line(const struct python *python, const struct python_frame *frame)
{
    const struct python_layout *layout = python->layout;
    const uint8_t *table = pointer_at(frame->code, layout->code_lines);
    return layout->line_at(
        (struct python_lines){table + BYTES_DATA, word_at(table, BYTES_LENGTH),
                              (int32_t)word_at(frame->code, layout->code_first_line)},
        frame->offset);
}

static bool can_read(struct python *python, const void *word)
{
    const uintptr_t page = (uintptr_t)word / STACK_SMALLEST_PAGE_BYTES;
    uintptr_t *known = &python->readable[page % PYTHON_PAGES];
    if (!page || (*known != page && !stack_can_read(word, NULL)))
        return false;
    *known = page;
    return true;
}

static const uint8_t *innermost_frame(struct python *python)
{
    const struct python_layout *layout = python->layout;
    const void *thread = python->thread_state();
    const void *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    if (layout->c_frame_frame == NONE)
        return frame;
    return can_read(python, frame) ? pointer_at(frame, layout->c_frame_frame) : NULL;
}

bool python_is_running(struct python *python)
{
    return innermost_frame(python);
}

/* A new code object may have the address of a dead one, but hardly all of these too. */
static uint64_t identity_of(const struct python_layout *layout, const char *code)
{
    const uint64_t names =
        hash_mix_word(word_at(code, layout->code_file), word_at(code, layout->code_name));
    return hash_mix_word(names + (uintptr_t)code, word_at(code, layout->code_lines)) | 1;
}

bool python_walk(struct python *python, python_visitor visit, void *context)
{
    const struct python_layout *layout = python->layout;
    const uint8_t *frame = innermost_frame(python);
    for (size_t depth = 0; frame; frame = pointer_at(frame, layout->frame_caller)) {
        const size_t last =
            layout->frame_owner == NONE ? layout->frame_position : layout->frame_owner & ~(size_t)7;
        if (++depth > FRAMES_MOST || !can_read(python, frame) || !can_read(python, frame + last))
            return false;
        if (layout->frame_owner != NONE && frame[layout->frame_owner] >= FIRST_SHIM_OWNER)
            continue;
        const char *code =
            (const char *)(word_at(frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAGS);
        if (!can_read(python, code + OBJECT_TYPE) ||
            pointer_at(code, OBJECT_TYPE) != python->code_type ||
            visit(&(struct python_frame){identity_of(layout, code), code,
                                         offset_of(layout, frame, code)},
                  context))
            return false;
    }
    return true;
}

struct segment_routine python_routine(const struct python *python, const struct python_frame *frame)
{
    const struct python_layout *layout = python->layout;
    struct segment_routine routine = {"", ""};
    copy_text(layout, pointer_at(frame->code, layout->code_file), routine.file,
              sizeof routine.file);
    copy_text(layout, pointer_at(frame->code, layout->code_name), routine.name,
              sizeof routine.name);
    return routine;
}
