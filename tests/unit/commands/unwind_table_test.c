#include "client/aggctl/symbols/unwind_table.h"

#include "client/aggctl/symbols/elf_file.h"

#include <criterion/criterion.h>
#include <link.h>

/* Three neighbours with no padding between them. The first has two rules, the second has the
 * augmentations of C++, and the third has no entry. */
__asm__(".pushsection .text\n"
        "plain: .cfi_startproc\n"
        "  .skip 8\n"
        "  .cfi_def_cfa_offset 32\n"
        "  .skip 4\n"
        "  .cfi_endproc\n"
        "catching: .cfi_startproc\n"
        "  .cfi_personality 0x1c, plain\n"
        "  .cfi_lsda 0x1c, plain\n"
        "  .skip 12\n"
        "  .cfi_endproc\n"
        "bare: .skip 12\n"
        ".popsection");

__attribute__((visibility("hidden"))) extern const uint8_t plain[], catching[], bare[];

enum { FUNCTION_BYTES = 12 };

static uint64_t address_in_file(const uint8_t *code)
{
    return (uint64_t)code - _r_debug.r_map->l_addr;
}

Test(unwind_table, every_byte_belongs_to_the_function_that_the_assembler_put_it_in)
{
    struct elf_file file;
    cr_assert_null(elf_file_open(&file, "/proc/self/exe"));
    struct unwind_table *table = unwind_table_create(file.elf);
    for (uint64_t byte = 0, start; byte < FUNCTION_BYTES; byte++) {
        cr_assert(unwind_table_find(table, address_in_file(plain) + byte, &start));
        cr_assert_eq(start, address_in_file(plain));
        cr_assert(unwind_table_find(table, address_in_file(catching) + byte, &start));
        cr_assert_eq(start, address_in_file(catching));
        cr_assert_not(unwind_table_find(table, address_in_file(bare) + byte, &start));
    }
    unwind_table_destroy(table);
    elf_file_close(&file);
}
