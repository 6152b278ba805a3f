/* Results folders: real records, spread over files in any order, cut, damaged and dated at will.
 * Damage to one file never hides the whole frames in it or in the others. */
#include "aggregatord/offline.h"
#include "proto/idle_totals.h"
#include "tests/fuzz/support/answers.h"
#include "tests/fuzz/support/samples.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILES = 3, FILE_BYTES = 128 * 1024 };

struct file {
    uint8_t bytes[FILE_BYTES];
    size_t size;
    struct timespec modified;
};

static void append(struct file *file, struct frame frame, const struct frame_header *header)
{
    if (frame.size > sizeof file->bytes - file->size)
        return;
    uint8_t *copy = memcpy(file->bytes + file->size, frame.bytes, frame.size);
    frame_seal(copy, header, (uint32_t)(frame.size - FRAME_HEADER_BYTES));
    file->size += frame.size;
}

static void change(struct file *file, struct input *input)
{
    enum { ADD_JOB, ADD_RECORD, ADD_RELABELLED, DAMAGE, STAMP, DATE, CHANGES };
    const struct samples *samples = samples_get();
    const size_t choice = input_below(input, CHANGES);
    const struct sample *sample = &samples->records[input_below(input, samples->count)];
    struct frame_header header = sample->frame.header;
    const uint64_t now_ns = clock_ns(CLOCK_REALTIME);
    if (choice == ADD_RELABELLED) {
        header.kind = (enum frame_kind)(1 + input_below(input, FRAME_ACK));
        header.final = input_below(input, 2);
        header.sequence = input_number(input, header.sequence);
    }
    if (choice == DAMAGE)
        file->size = samples_damage(file->bytes, file->size, sizeof file->bytes, input);
    else if (choice == STAMP)
        file->modified = idle_totals_stamp(input_number(input, now_ns));
    else if (choice == DATE)
        file->modified.tv_sec = (time_t)input_number(input, now_ns / NS_PER_S);
    else if (choice != ADD_JOB)
        append(file, sample->frame, &header);
    for (const struct sample *at = samples->records; choice == ADD_JOB && at <= sample; at++)
        if (at->job == sample->job)
            append(file, at->frame, &at->frame.header);
}

static void write_file(const struct file *file, size_t number)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%zu" FRAME_FILE_SUFFIX, fuzz_scratch(), number);
    unlink(path);
    const int fd = open(path, O_WRONLY | O_CREAT, 0600);
    REQUIRE(fd >= 0 && write(fd, file->bytes, file->size) == (ssize_t)file->size &&
                futimens(fd, (struct timespec[]){file->modified, file->modified}) == 0,
            "cannot write %s", path);
    close(fd);
}

/* Found the slow way, by trying every place. */
static uint64_t whole_records(const struct file *file)
{
    uint64_t records = 0;
    for (size_t at = 0; at < file->size;) {
        struct frame frame;
        struct error err;
        const bool whole = file->bytes[at] == 'M' && frame_parse(file->bytes + at, file->size - at,
                                                                 &frame, &err) == FRAME_WHOLE;
        records += whole && frame_is_record(frame.header.kind);
        at += whole ? frame.size : 1;
    }
    return records;
}

static void check_answer(struct offline *offline, const char *target)
{
    uint32_t status;
    struct error err;
    json_t *document = offline_get(offline, target, &status, &err);
    REQUIRE(document, "%s: %s", target, err.text);
    answers_check(document);
    json_decref(document);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct file files[FILES];
    for (size_t i = 0; i < FILES; i++) {
        files[i].size = 0;
        files[i].modified = (struct timespec){0};
    }
    for (struct input input = {data, size}; input.size > 0;)
        change(&files[input_below(&input, FILES)], &input);
    uint64_t records = 0;
    for (size_t i = 0; i < FILES; i++) {
        write_file(&files[i], i);
        records += whole_records(&files[i]);
    }
    struct error err = {""};
    struct offline *offline = offline_create(fuzz_scratch(), NULL, &err);
    if (!offline) {
        REQUIRE(strstr(err.text, "holds no results"), "%s", err.text);
        return 0;
    }
    REQUIRE(offline_counts(offline).records == records, "a whole record was passed over");
    check_answer(offline, "/v1/jobs");
    if (offline_counts(offline).runs > 0)
        check_answer(offline, "/v1/query?view=all");
    offline_destroy(offline);
    return 0;
}
