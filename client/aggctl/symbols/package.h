/* package.h - which of a distribution's packages has the debug file of a stripped one. */
#pragma once

#include "client/aggctl/symbols/elf_file.h"
#include "common/sentence.h"

/* Adds a sentence, or nothing where neither dpkg's lists nor the file's package note tell. */
void package_advise(const struct elf_file *file, struct sentence *note);
